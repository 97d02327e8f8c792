#pragma once

#include <vector>

#include "driver/usage/uid_table.h"

namespace accelstat {

// A device's time, split into a bounded set of counters that never fall and always add up to it.
//
// A uid keeps its place for good, and places are given while any is free, so no time ever moves
// out of the overflow. A series gains only what its uid certainly used since the last update.
class UidSeries {
 public:
  struct Series {
    int32_t uid;
    uint64_t time_us;
    uint64_t row_us;  // The driver's row at the last update. An eviction sets that back to 0.
  };

  explicit UidSeries(uint32_t limit) : limit_(limit) {}

  // `rows` are lifetime totals.
  void Update(const UidRows& rows);

  const std::vector<Series>& series() const { return series_; }  // By uid.
  uint64_t overflow_us() const { return overflow_us_; }
  // Of all uids together.
  const std::vector<uint32_t>& frequencies_khz() const { return frequencies_khz_; }
  const std::vector<uint64_t>& frequency_us() const { return frequency_us_; }

 private:
  void Admit(std::vector<Series> newcomers);

  uint32_t limit_;
  std::vector<Series> series_;
  uint64_t overflow_us_ = 0;
  std::vector<uint32_t> frequencies_khz_;
  std::vector<uint64_t> frequency_us_;
};

}  // namespace accelstat
