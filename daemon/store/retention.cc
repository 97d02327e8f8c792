#include "daemon/store/retention.h"

#include <absl/container/btree_map.h>

#include "daemon/store/usage_table.h"
#include "driver/ledger/uid_table.h"

namespace accelstat {
namespace {

// An hour more than two days, since minutes leave a quarter at a time.
constexpr int64_t kKeptMinutes = 2 * 1440 + 60;

struct Merge {
  int64_t seconds;
  bool users = false;  // All but uid -1 become kOverflowUid.
};

bool IsPinned(int64_t from, int64_t to, const Pins& pins) {
  return pins.upper_bound(from) != pins.lower_bound(to);
}

absl::Status MergeRange(Sql& sql, int64_t from, int64_t to, Merge merge) {
  absl::btree_map<RowKey, Sum> merged;
  ACCEL_TRY(ReadUsage(sql, from, to, [&](const UsageRow& row) {
    RowKey key = row.key;
    key.seconds = std::max(key.seconds, merge.seconds);
    key.start_unix_s = PeriodStart(key.start_unix_s, key.seconds);
    if (merge.users && key.uid != kNobodyUid) {
      key.uid = kOverflowUid;
      key.job = 0;
    }
    merged[key] += row.sum;
  }));
  ACCEL_TRY(sql.Run("DELETE FROM usage WHERE start_unix_s >= ? AND start_unix_s < ?", {from, to}));
  ACCEL_TRY(
      sql.Run("DELETE FROM minutes WHERE start_unix_s >= ? AND start_unix_s < ?", {from, to}));
  for (const auto& [key, sum] : merged) ACCEL_TRY(AddUsage(sql, key, sum));
  return absl::OkStatus();
}

// Minutes in which a device was only held are counted apart, so that they push out no minute of
// work.
absl::Status MergeOldHolds(Sql& sql, int64_t now, const Pins& pins) {
  ACCEL_ASSIGN(const auto count, sql.Number("SELECT count(*) FROM held_quarters"));
  const int64_t excess = count.value_or(0) - kKeptMinutes / 15;
  if (excess <= 0) return absl::OkStatus();
  std::vector<int64_t> quarters;
  ACCEL_TRY(
      sql.Run("SELECT start_unix_s FROM held_quarters ORDER BY abs(start_unix_s - ?) DESC LIMIT ?",
              {now, excess}, [&](const SqlRow& row) {
                if (!IsPinned(row.Number(0), row.Number(0) + kQuarterSeconds, pins))
                  quarters.push_back(row.Number(0));
                return absl::OkStatus();
              }));
  for (const int64_t start : quarters) {
    ACCEL_TRY(sql.Run("DELETE FROM held_quarters WHERE start_unix_s = ?", {start}));
    ACCEL_ASSIGN(
        const auto worked,
        sql.Number("SELECT 1 FROM minutes WHERE start_unix_s BETWEEN ?1 AND ?1 + 899", {start}));
    if (!worked) ACCEL_TRY(MergeRange(sql, start, start + kQuarterSeconds, {kQuarterSeconds}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status MergeOldMinutes(Sql& sql, int64_t now, const Pins& pins) {
  ACCEL_TRY(MergeOldHolds(sql, now, pins));
  ACCEL_ASSIGN(const auto minutes, sql.Number("SELECT count(*) FROM minutes"));
  int64_t excess = minutes.value_or(0) - kKeptMinutes;
  if (excess <= 0) return absl::OkStatus();
  std::vector<int64_t> quarters;
  ACCEL_TRY(
      sql.Run("SELECT start_unix_s / 900 * 900 AS quarter, count(*) FROM minutes "
              "GROUP BY quarter ORDER BY abs(quarter - ?) DESC",
              {now}, [&](const SqlRow& row) {
                const int64_t start = row.Number(0);
                if (IsPinned(start, start + kQuarterSeconds, pins)) return absl::OkStatus();
                quarters.push_back(start);
                excess -= row.Number(1);
                return excess > 0 ? absl::OkStatus() : Sql::Stop();
              }));
  for (const int64_t start : quarters) {
    ACCEL_TRY(MergeRange(sql, start, start + kQuarterSeconds, {kQuarterSeconds}));
  }
  return absl::OkStatus();
}

absl::Status FitHistory(Sql& sql, uint64_t most_bytes, const Pins& pins) {
  ACCEL_ASSIGN(uint64_t bytes, sql.UsedBytes());
  if (bytes <= most_bytes) return absl::OkStatus();
  for (const Merge merge : {Merge{kQuarterSeconds}, {kDaySeconds}, {kDaySeconds, true}}) {
    // It frees a quarter of the room, so that the next batch does not start it again.
    for (int64_t day = 0; bytes > most_bytes / 4 * 3; day += kDaySeconds) {
      ACCEL_ASSIGN(
          const auto next,
          sql.Number("SELECT min(start_unix_s) FROM usage WHERE start_unix_s >= ?", {day}));
      if (!next) break;
      day = PeriodStart(*next, kDaySeconds);
      if (IsPinned(day, day + kDaySeconds, pins)) continue;
      ACCEL_TRY(MergeRange(sql, day, day + kDaySeconds, merge));
      if (merge.users) {
        ACCEL_TRY(sql.Run("DELETE FROM jobs WHERE id NOT IN (SELECT job FROM usage)"));
        ACCEL_TRY(
            sql.Run("DELETE FROM labels WHERE since_unix_s < ? AND subject NOT LIKE ':%' AND "
                    "subject NOT IN (SELECT name FROM jobs)",
                    {day + kDaySeconds}));
      }
      ACCEL_ASSIGN(bytes, sql.UsedBytes());
    }
  }
  return absl::OkStatus();
}

}  // namespace accelstat
