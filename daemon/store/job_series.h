#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "accel/v1/accel.pb.h"
#include "driver/ledger/ledger.h"

namespace accelstat {

inline constexpr uint32_t kDefaultJobSeries = 500;

// A device's time and busy energy, split into a bounded set of counters that never fall and always
// add up to them.
//
// Jobs end, unlike uids. So when a place is needed, the series that have been still for an hour
// retire. Their sums go to a counter of their own: in the overflow they would look like new usage.
// If none has been that still, the uid with the most places gives one up to a uid with fewer.
// Anyone may read the series, so the jobs whose names a user chose are one series of that uid.
// It depends on the reports and their dates alone, so a journal of them brings it back exactly.
class JobSeries {
 public:
  struct Series {
    Account account;
    Amount amount;
    int64_t active_unix_s = 0;
    uint64_t serial = 0;  // From 0, in the order in which they began.
  };

  // Starts from lifetime totals. The latest jobs get the places.
  JobSeries(uint32_t limit, const Ledger& ledger);
  JobSeries(uint32_t limit, const accel::v1::SavedSeries& saved);
  accel::v1::SavedSeries Save() const;

  void Add(const Report& report, int64_t unix_s);
  // For series that are of whole uids, and only of their time held.
  void AddHolders(const Report& report, int64_t unix_s);
  // A lower limit retires the oldest series.
  void SetLimit(uint32_t limit);

  const std::vector<Series>& series() const { return series_; }
  uint64_t begun() const { return begun_; }
  const Amount& jobless() const { return jobless_; }
  const Amount& overflow() const { return overflow_; }  // Of jobs while they had no place.
  const Amount& retired() const { return retired_; }

 private:
  void AddToJob(const Account& named, const Amount& amount, int64_t unix_s);
  void MakeRoomFor(int32_t uid, int64_t unix_s);
  template <typename Which>
  void Retire(const Which& which);

  uint32_t limit_;
  std::vector<Series> series_;
  absl::flat_hash_map<Account, size_t> places_;
  std::map<int32_t, size_t> places_of_uid_;
  uint64_t begun_ = 0;
  int64_t looked_unix_s_ = 0;  // When it last looked for series to retire.
  Amount jobless_, overflow_, retired_;
};

}  // namespace accelstat
