// The firmware's books: what has been used since boot, and how much of that has been reported.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <map>
#include <vector>

#include "proto/abi/usage_buffer.h"
#include "proto/chips/chip.h"
#include "proto/metrics/metrics.h"

namespace accel::v1 {
class Snapshot;
}

namespace accelstat {

// Ids of kThreadNames.
enum class Thread : uint8_t {
  kMain = 0,
  kMailbox = 1,
  kPower = 2,
  kScheduler = 3,
  kClientCommands = 4,
  kMultiCoreGraph = 5,
  kSingleCoreGraph = 6,
  kTpu = 7,
  kRestart = 8,
  kPoll = 9,
  kDma = 10,
  kGraphDma = 11,
  kMultiClusterScheduler = 12,
  kSingleClusterScheduler = 13,
  kIntercore = 15,
  kTimer = 16,
};

class UsageTracker {
 public:
  explicit UsageTracker(const Chip& chip) : chip_(chip) {}

  // `step` is an index of the chip's frequencies. Time with a tag is reported apart.
  void Charge(int32_t uid, size_t step, uint64_t cycles, uint32_t tag = 0);
  // Adds to a counter or raises a watermark. Times are given in nanoseconds.
  void Note(MetricRow metric, uint64_t amount, uint32_t cluster = 0);
  // A thread has handled `items` of something; its stack grows with their logarithm.
  void Ran(Thread thread, uint64_t items);

  // Appends what has not been reported yet. Parts of a microsecond wait for the next report.
  void TakeRecords(uint32_t version, std::vector<Record>& out);
  // The totals since boot, as far as that metrics version can tell them.
  void FillLedger(uint32_t version, accel::v1::Snapshot& out) const;

 private:
  struct AtFrequency {
    uint64_t cycles = 0;
    uint64_t reported_us = 0;
  };
  struct Account {
    std::vector<AtFrequency> steps;  // One for each of the chip's frequencies.
    bool unreported = false;
  };
  struct Entry {
    uint64_t lifetime = 0;
    uint64_t reported = 0;  // Of a counter.
    uint64_t recent = 0;    // Of a maximum: since the last report.
  };

  uint64_t TimeUs(const Account& account, size_t step) const;
  void TakeTime(int32_t uid, size_t step, uint64_t time_us, uint32_t tag, std::vector<Record>& out);
  void TakeTimes(std::vector<Record>& out);
  void FillLedgerMetric(size_t metric, accel::v1::Snapshot& out) const;

  const Chip& chip_;
  absl::flat_hash_map<int32_t, Account> accounts_;
  std::vector<int32_t> unreported_uids_;
  std::map<std::tuple<int32_t, size_t, uint32_t>, uint64_t> tagged_us_;  // By uid, step and tag.
  std::array<std::array<Entry, kMaxClusters>, kMetricCount> entries_{};
  std::array<Entry, kThreadCount> stacks_{};
};

}  // namespace accelstat
