#include "daemon/store/salvage.h"

#include <fmt/ranges.h>

#include <deque>
#include <set>

#include "daemon/store/device_tables.h"
#include "daemon/store/usage_table.h"

namespace accelstat {
namespace {

constexpr int64_t kHighestKey = int64_t{1} << 48;  // Above every rowid, and every date.

// Returns the errors that are not damage, and notes damage in `whole`.
absl::Status PassOverDamage(const absl::Status& status, bool& whole) {
  whole &= status.ok();
  return absl::IsDataLoss(status) ? absl::OkStatus() : status;
}

// Copies the rows of usage, and finds the stretches of time in which some were lost.
class UsageCopy {
 public:
  UsageCopy(Sql& from, Sql& to) : from_(from), to_(to) {}

  // A walk ends at the first bad page. So it starts again ever further on, and from where that
  // works it also walks back towards the damage.
  absl::Status Run() {
    for (int64_t from = 0, step = 1; from < kHighestKey; from += step) {
      const RowKey before = last_;
      if (from > 0) ACCEL_TRY(WalkBack(from));
      bool ended = true;
      ACCEL_TRY(PassOverDamage(
          WalkUsage(from_, from, Towards::kLater, std::bind_front(&UsageCopy::Copy, this)), ended));
      if (ended) break;
      in_hole_ = true;
      step = last_ != before ? 1 : 2 * step;
      from = std::max(from, last_.start_unix_s);
    }
    if (in_hole_) holes_.emplace_back(last_.start_unix_s, kHighestKey);
    return absl::OkStatus();
  }

  // Also gives a record to each device that has lost its own.
  absl::Status WriteGaps() {
    ACCEL_ASSIGN(DeviceRecords records, ReadRecords(to_));
    Batch batch;
    for (const auto& [slot, seen] : seen_) {
      if (records.contains(slot)) continue;
      records[slot].set_since_unix_us(seen.start_us);
      records[slot].set_until_unix_us(seen.end_us);
      batch.records[slot] = records[slot];
    }
    for (const auto& [slot, record] : records) {
      for (const auto& [start, end] : holes_) {
        const GapRow row{slot, std::max(start, record.since_unix_us() / kUsPerSecond),
                         std::min(end, record.until_unix_us() / kUsPerSecond + 1), gap::kDamaged};
        if (row.start_unix_s < row.end_unix_s) batch.bookings.gaps.push_back(row);
      }
    }
    return WriteBatch(to_, batch);
  }

  // For damage whose date is unknown.
  void DoubtAll() { holes_.emplace_back(0, kHighestKey); }
  bool whole() const { return names_whole_ && holes_.empty(); }

 private:
  absl::Status WalkBack(int64_t from) {
    std::vector<UsageRow> rows;
    const auto keep = [&](const UsageRow& row) {
      if (row.intact && row.key <= last_) return Sql::Stop();
      rows.push_back(row);
      return absl::OkStatus();
    };
    bool ignored = true;
    ACCEL_TRY(PassOverDamage(WalkUsage(from_, from, Towards::kEarlier, keep), ignored));
    for (auto row = rows.rbegin(); row != rows.rend(); ++row) ACCEL_TRY(Copy(*row));
    return absl::OkStatus();
  }

  absl::StatusOr<bool> IsCopied(const RowKey& key) {
    const std::string job = AccountOf(from_, key.uid, key.job).value_or(Account()).job;
    ACCEL_ASSIGN(
        const auto found,
        to_.Number("SELECT 1 FROM usage LEFT JOIN jobs ON jobs.id = job WHERE start_unix_s = ? "
                   "AND usage.uid = ? AND device = ? AND ifnull(name, '') = ?",
                   {key.start_unix_s, key.uid, key.slot, job}));
    return found.has_value();
  }

  absl::Status Copy(const UsageRow& row) {
    const RowKey& key = row.key;
    if (!row.intact) {
      in_hole_ = true;
      return absl::OkStatus();
    }
    const int64_t end_unix_s = key.start_unix_s + key.seconds;
    if (key <= last_) {
      // A damaged pointer has led to a wrong page, just now or for the rows before. The page that
      // it should have led to is lost, and the wrong one is met twice.
      if (!std::exchange(in_hole_, true)) holes_.emplace_back(recent_starts_.front(), end_unix_s);
      ACCEL_ASSIGN(const bool is_copied, IsCopied(key));
      if (is_copied) return absl::OkStatus();
    } else {
      if (std::exchange(in_hole_, false)) holes_.emplace_back(last_.start_unix_s, end_unix_s);
      last_ = key;
      recent_starts_.push_back(key.start_unix_s);
      if (recent_starts_.size() > kRowsOverAPage) recent_starts_.pop_front();
    }
    const int64_t start_us = key.start_unix_s * kUsPerSecond;
    seen_.try_emplace(key.slot, Interval{start_us}).first->second.end_us = start_us;

    // A job whose name is lost keeps its uid.
    const absl::StatusOr<Account> account = AccountOf(from_, key.uid, key.job);
    ACCEL_TRY(PassOverDamage(account.status(), names_whole_));
    const Account nameless{static_cast<int32_t>(key.uid), std::string(kOtherJobs)};
    return AddUsage(to_,
                    UsageKey{key.start_unix_s, key.seconds, key.slot, account.value_or(nameless)},
                    row.sum);
  }

  Sql& from_;
  Sql& to_;
  RowKey last_;
  std::deque<int64_t> recent_starts_{0};
  bool in_hole_ = false, names_whole_ = true;
  std::vector<std::pair<int64_t, int64_t>> holes_;
  std::map<uint32_t, Interval> seen_;  // By slot.
};

}  // namespace

// As for the usage, a scan that fails starts again ever further on.
absl::StatusOr<bool> SalvageTable(Sql& sql, std::string_view table, const Sql::OnRow& on_row) {
  std::set<int64_t> rowids;
  const auto scan = [&](std::string_view condition, int64_t from) {
    return sql.Run(fmt::format("SELECT rowid FROM {} NOT INDEXED WHERE rowid {}", table, condition),
                   {from}, [&rowids](const SqlRow& row) {
                     const bool is_new =
                         row.Number(0) < kHighestKey && rowids.insert(row.Number(0)).second;
                     return is_new ? absl::OkStatus() : absl::DataLossError("a wrong rowid");
                   });
  };
  bool whole = true;
  for (int64_t from = 0, step = 1; from < kHighestKey; from += step) {
    const size_t before = rowids.size();
    const absl::Status forward = scan(">= ? ORDER BY rowid", from);
    ACCEL_TRY(PassOverDamage(forward, whole));
    ACCEL_TRY(PassOverDamage(scan("< ? ORDER BY rowid DESC", from), whole));
    if (forward.ok()) break;
    step = rowids.size() > before ? 1 : 2 * step;
    if (!rowids.empty()) from = std::max(from, *rowids.rbegin());
  }
  // One by one, since a long row has pages of its own that may be bad.
  const std::string query = fmt::format("SELECT * FROM {} WHERE rowid = ?", table);
  for (const int64_t rowid : rowids)
    ACCEL_TRY(PassOverDamage(sql.Run(query, {rowid}, on_row), whole));
  return whole;
}

absl::StatusOr<bool> CopyState(Sql& from, Sql& to) {
  struct Table {
    std::string_view name;
    bool has_messages;
  };
  bool whole = true;
  for (const Table table : {Table{"hosts", false},
                            {"devices", true},
                            {"totals", true},
                            {"journal", true},
                            {"labels", true},
                            {"gaps", false},
                            {"starts", false},
                            {"recoveries", false}}) {
    const auto copy = [&](const SqlRow& row) {
      if (table.has_messages && !IsIntactMessage(row)) return absl::DataLossError("wrong checksum");
      if (table.name == "totals") {
        ACCEL_TRY(to.Run("DELETE FROM journal WHERE device = ?", {row.Number(0)}));
      }
      std::vector<SqlValue> values(static_cast<size_t>(row.size()));
      for (int column = 0; SqlValue & value : values) value = row.Value(column++);
      // A state keeps the host that it has.
      return to.Run(fmt::format("INSERT OR {} INTO {} VALUES({})",
                                table.name == "hosts" ? "IGNORE" : "REPLACE", table.name,
                                fmt::join(std::string(values.size(), '?'), ",")),
                    values);
    };
    ACCEL_ASSIGN(const bool table_whole, SalvageTable(from, table.name, copy));
    whole &= table_whole;
  }
  // If the id is lost, a new one must not bring the same usage to a fleet again.
  if (!whole) {
    ACCEL_TRY(to.Run("INSERT INTO hosts(name) SELECT ? WHERE NOT EXISTS (SELECT 1 FROM hosts)",
                     {HostName()}));
  }
  UsageCopy usage(from, to);
  ACCEL_TRY(usage.Run());
  bool sound = true;
  ACCEL_TRY(PassOverDamage(CheckGaps(from), sound));
  if (usage.whole()) ACCEL_TRY(PassOverDamage(CheckPages(from, "usage"), sound));
  if (!sound) usage.DoubtAll();
  ACCEL_TRY(usage.WriteGaps());
  return whole && usage.whole();
}

}  // namespace accelstat
