#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "driver/device/hooks.h"
#include "driver/ledger/ledger.h"

namespace accelstat {

inline constexpr uint32_t kDefaultUidSeries = 1000;

struct UidTime {
  int32_t uid;
  uint64_t time_us;
};

// A device's time, split into a bounded set of counters that never fall and always add up to it.
//
// A uid keeps its place for good, and places are given while any is free, so no time ever moves
// out of the overflow. It depends on the reports alone, so a journal of them brings it back
// exactly.
class UidSeries final : public Tap {
 public:
  // Starts from lifetime totals. The uids with the most time get the places.
  UidSeries(uint32_t limit, const Ledger& ledger);
  // Goes on from saved series.
  UidSeries(uint32_t limit, std::vector<UidTime> series, uint64_t total_us);

  void OnReport(const Report& report) override;
  // A lower limit moves the latest series to the overflow.
  void SetLimit(uint32_t limit);

  uint32_t limit() const { return limit_; }
  const std::vector<UidTime>& series() const { return series_; }  // The latest is last.
  uint64_t total_us() const { return total_us_; }
  uint64_t overflow_us() const;

 private:
  uint32_t limit_ = 0;
  std::vector<UidTime> series_;
  absl::flat_hash_map<int32_t, size_t> places_;
  uint64_t total_us_;
};

}  // namespace accelstat
