// Time and energy per account and period of wall time, in bounded room. Sums are exact: usage is
// only ever moved, to a longer period or to a row for others.
#pragma once

#include <array>
#include <compare>
#include <map>
#include <memory>
#include <vector>

#include "daemon/store/usage_row.h"
#include "driver/ledger/ledger.h"

namespace accelstat {

// Every time zone's days begin on a quarter of an hour.
inline constexpr std::array<int64_t, 4> kPeriodSeconds = {60, 900, 3600, 86'400};
// For each of them, without and with --state. The quarters get four times as many.
inline constexpr size_t kHistoryRowsInMemory = 65'536;
inline constexpr size_t kHistoryRowsOnDisk = 524'288;

inline int64_t PeriodStart(int64_t unix_s, int64_t seconds) {
  return unix_s - (unix_s % seconds + seconds) % seconds;
}

struct BucketKey {
  int64_t seconds;
  int64_t start;
  uint32_t slot;  // The device's; see slots.h.
  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 in the generated comparison.
  auto operator<=>(const BucketKey&) const = default;
};

// Sorted ByAccount. A bucket is replaced, never changed, so a copy of the map is a snapshot.
using Bucket = std::shared_ptr<const std::vector<UsageRow>>;
using Buckets = std::map<BucketKey, Bucket>;

// Whether any device has usage in this period.
bool HasPeriod(const Buckets& buckets, int64_t seconds, int64_t start);

// Lifetime totals made from the history, for a device whose own have been lost. They have no
// counters, and all time is at the chip's first frequency.
Ledger LedgerOfHistory(const Buckets& buckets, uint32_t slot, const Chip& chip);

class History {
 public:
  // Rows are merged in batches of up to `max_recent`: a larger batch is faster, but holds up the
  // caller for longer at once.
  explicit History(size_t max_rows, const Buckets& saved = {}, size_t max_recent = 8192);

  void Add(uint32_t slot, int64_t unix_s, const Report& report);

  // Adds every bucket of another history as usage of one device.
  void AddBuckets(uint32_t slot, const Buckets& buckets);

  const Buckets& buckets();
  // While it is pinned nothing is rolled up, so no key leaves `buckets`.
  void set_pinned(bool pinned) { pinned_ = pinned; }

 private:
  struct Tier {
    size_t rows = 0;  // By weight.
    size_t periods = 0;
  };

  void Flush();
  void Shrink();
  void Merge(const BucketKey& key, const std::vector<UsageRow>& rows);
  void RollUp(size_t tier);
  bool FoldLargestDay();
  Tier& TierOf(int64_t seconds);

  size_t max_rows_, max_recent_;
  Buckets buckets_;
  std::array<Tier, kPeriodSeconds.size()> tiers_{};
  JobNames names_;
  bool pinned_ = false;
  int64_t minute_ = 0;
  // All of `minute_`, by slot, uid and the address of the job's name.
  absl::flat_hash_map<std::tuple<uint32_t, int32_t, const void*>, UsageRow> recent_;
};

}  // namespace accelstat
