// Usage and gaps on their way into the history's rows.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "driver/report/report.h"

namespace accelstat {

// The lengths of stored periods. Every time zone's days begin on a quarter of an hour. Hours come
// only from earlier versions, and days also from a full history in memory.
inline constexpr int64_t kMinuteSeconds = 60, kQuarterSeconds = 900, kDaySeconds = 86'400;
inline constexpr int64_t kPeriodSeconds[] = {kMinuteSeconds, kQuarterSeconds, 3600, kDaySeconds};

inline int64_t PeriodStart(int64_t unix_s, int64_t seconds) {
  return unix_s - (unix_s % seconds + seconds) % seconds;
}

inline int64_t QuarterUp(int64_t unix_s) {
  return PeriodStart(unix_s + kQuarterSeconds - 1, kQuarterSeconds);
}

// An amount of usage, and how well its parts are known.
struct Sum {
  Amount amount;
  Basis time_basis = Basis::kUnknown;  // The highest among the parts, which is the least direct.
  bool metered = false;                // A part is of a device that gave its energy.
  bool unmetered = false;              // A part is not.

  uint64_t unheld_time_us = 0;  // Busy time from before the time held was recorded.
  int64_t first_unix_s = INT64_MAX, last_unix_s = INT64_MIN;

  Sum& operator+=(const Sum& part);
};

struct UsageKey {
  int64_t start_unix_s = 0, seconds = kMinuteSeconds;
  uint32_t slot = 0;
  Account account;

  bool operator==(const UsageKey&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const UsageKey& key) {
    return Hash::combine(std::move(hash), key.start_unix_s, key.seconds, key.slot, key.account);
  }
};

struct GapRow {
  uint32_t slot = 0;
  int64_t start_unix_s = 0, end_unix_s = 0;
  std::string cause;
};

// Limits how many rows one uid can add to the history in a day. Past its share, a uid's further
// jobs are booked as its own job "(others)", and nobody else loses anything.
class JobRoom {
 public:
  // A job costs 1 for each quarter of an hour in which it has usage, and 1 more for each 32 bytes
  // of its name. So this is over 300 Slurm jobs or 100 containers at a time, all day.
  static constexpr size_t kDailyShare = 32'768;

  bool Admits(const Account& account, int64_t unix_s);

 private:
  int64_t quarter_ = 0;
  absl::flat_hash_set<Account> admitted_;       // In that quarter.
  absl::flat_hash_map<int32_t, size_t> spent_;  // On that quarter's day, by uid.
};

struct Bookings {
  // Spreads the report's usage evenly over the time that it covers.
  void Add(uint32_t slot, const Report& report, JobRoom& room);

  absl::flat_hash_map<UsageKey, Sum> usage;
  std::vector<GapRow> gaps;
};

}  // namespace accelstat
