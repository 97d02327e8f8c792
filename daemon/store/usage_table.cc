#include "daemon/store/usage_table.h"

#include "daemon/store/schema.h"
#include "proto/base/uid.h"
#include "proto/formats/recording.h"

namespace accelstat {
namespace {

#define ACCEL_USAGE_COLUMNS                                                                 \
  "start_unix_s, seconds, uid, job, device, time_us, energy_uj, time_basis, unmetered, "    \
  "held_us, held_share_us, memory_mib_s, peak_memory_bytes, unheld_time_us, first_second, " \
  "last_second"
#define ACCEL_SELECT_USAGE \
  "SELECT " ACCEL_USAGE_COLUMNS ", checksum = " ACCEL_USAGE_CHECKSUM " FROM usage "

// Far beyond any real sum. It keeps those of a made-up recording within SQL's integers.
constexpr uint64_t kMostInRow = uint64_t{1} << 58;

absl::Status MarkUnsent(Sql& sql, int64_t unix_s) {
  return sql.Run(
      "INSERT INTO quarters SELECT ?, NULL WHERE EXISTS (SELECT 1 FROM sendings) "
      "ON CONFLICT DO UPDATE SET sending = NULL WHERE sending IS NOT NULL",
      {PeriodStart(unix_s, kQuarterSeconds)});
}

absl::StatusOr<int64_t> JobId(Sql& sql, const Account& account, int64_t unix_s) {
  if (account.job.empty()) return 0;
  const int64_t uid = ShownUid(account.uid);
  ACCEL_ASSIGN(
      auto id,
      sql.Number(
          "SELECT id FROM jobs WHERE name = ? AND uid = ? AND private = ? AND first_unix_s <= ?",
          {account.job, uid, account.is_private, unix_s}));
  if (id) return *id;
  ACCEL_TRY(
      sql.Run("INSERT INTO jobs(uid, name, private, crc, first_unix_s) VALUES(?1, ?2, ?3, ?4, ?5) "
              "ON CONFLICT DO UPDATE SET private = ?3, first_unix_s = min(first_unix_s, ?5)",
              {uid, account.job, account.is_private, RowCrc(uid, account.job),
               PeriodStart(unix_s, kQuarterSeconds)}));
  ACCEL_ASSIGN(id,
               sql.Number("SELECT id FROM jobs WHERE name = ? AND uid = ?", {account.job, uid}));
  if (id) return *id;
  return absl::DataLossError("the index of the jobs is damaged");
}

}  // namespace

int64_t RowCrc(int64_t number, std::string_view bytes) {
  return ExtendCrc(ExtendCrc(0, AsBytes(RawBytesOf(number))), AsBytes(bytes));
}

absl::Status AddUsage(Sql& sql, const RowKey& key, const Sum& sum) {
  if (key.seconds == kMinuteSeconds && sum.amount.held_us > 0 && sum.amount.time_us == 0) {
    ACCEL_TRY(sql.Run("INSERT OR IGNORE INTO held_quarters VALUES(?)",
                      {PeriodStart(key.start_unix_s, kQuarterSeconds)}));
  } else if (key.seconds == kMinuteSeconds) {
    ACCEL_TRY(sql.Run("INSERT OR IGNORE INTO minutes VALUES(?)", {key.start_unix_s}));
  }
  ACCEL_TRY(MarkUnsent(sql, key.start_unix_s));
  const SqlValue energy_uj = sum.metered ? std::min(sum.amount.energy_uj, kMostInRow) : SqlValue();
  const auto capped = [](uint64_t value) { return std::min(value, kMostInRow); };
  const Amount& amount = sum.amount;
  const int64_t start = key.start_unix_s;
  const bool dated = sum.first_unix_s <= sum.last_unix_s;
  return sql.Run(
      "INSERT INTO usage(" ACCEL_USAGE_COLUMNS
      ") VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
      "time_us = time_us + excluded.time_us, "
      "energy_uj = coalesce(energy_uj + excluded.energy_uj, energy_uj, excluded.energy_uj), "
      "time_basis = max(time_basis, excluded.time_basis), "
      "unmetered = max(unmetered, excluded.unmetered), "
      "held_us = held_us + excluded.held_us, "
      "held_share_us = held_share_us + excluded.held_share_us, "
      "memory_mib_s = memory_mib_s + excluded.memory_mib_s, "
      "peak_memory_bytes = max(peak_memory_bytes, excluded.peak_memory_bytes), "
      "unheld_time_us = unheld_time_us + excluded.unheld_time_us, "
      "first_second = min(first_second, excluded.first_second), "
      "last_second = max(last_second, excluded.last_second)",
      {key.start_unix_s, key.seconds, key.uid, key.job, key.slot, capped(amount.time_us), energy_uj,
       static_cast<int>(sum.time_basis), sum.unmetered, capped(amount.held_us),
       capped(amount.held_share_us), capped(amount.memory_mib_s), capped(amount.peak_memory_bytes),
       capped(sum.unheld_time_us), dated ? sum.first_unix_s - start : 0,
       dated ? sum.last_unix_s - start : key.seconds});
}

absl::Status AddUsage(Sql& sql, const UsageKey& key, const Sum& sum) {
  ACCEL_ASSIGN(const int64_t job, JobId(sql, key.account, key.start_unix_s));
  return AddUsage(
      sql, RowKey{key.start_unix_s, key.seconds, ShownUid(key.account.uid), job, key.slot}, sum);
}

absl::Status MarkUnsentFrom(Sql& sql, int64_t unix_s) {
  return sql.Run("UPDATE quarters SET sending = NULL WHERE start_unix_s >= ?", {unix_s});
}

absl::Status AddGap(Sql& sql, const GapRow& gap) {
  ACCEL_TRY(MarkUnsent(sql, gap.end_unix_s));
  // A cause that lasts, such as a user who keeps the kernel's maps full, must not add a row a
  // second.
  ACCEL_ASSIGN(
      const std::optional<int64_t> start,
      sql.Number("DELETE FROM gaps WHERE rowid = (SELECT max(rowid) FROM gaps WHERE device = ?1) "
                 "AND cause = ?4 AND ?2 BETWEEN start_unix_s AND end_unix_s AND end_unix_s <= ?3 "
                 "AND checksum IS " ACCEL_GAP_CHECKSUM " RETURNING start_unix_s",
                 {gap.slot, gap.start_unix_s, gap.end_unix_s, gap.cause}));
  return sql.Run("INSERT INTO gaps SELECT *, " ACCEL_GAP_CHECKSUM
                 " FROM (SELECT ? AS device, ? AS start_unix_s, ? AS end_unix_s, ? AS cause)",
                 {gap.slot, start.value_or(gap.start_unix_s), gap.end_unix_s, gap.cause});
}

absl::Status CheckPages(Sql& sql, std::string_view table) {
  return sql.Run(fmt::format("PRAGMA quick_check({})", table.empty() ? "1" : table), {},
                 [](const SqlRow& row) {
                   return row.Bytes(0) == "ok" ? absl::OkStatus()
                                               : absl::DataLossError("a page is damaged");
                 });
}

absl::Status CheckGaps(Sql& sql) {
  ACCEL_TRY(CheckPages(sql, "gaps"));
  ACCEL_ASSIGN(const auto wrong,
               sql.Number("SELECT 1 FROM gaps WHERE checksum IS NOT " ACCEL_GAP_CHECKSUM));
  return wrong ? absl::DataLossError("a gap has a wrong checksum") : absl::OkStatus();
}

absl::Status WalkUsage(Sql& sql, int64_t unix_s, Towards towards,
                       const std::function<absl::Status(const UsageRow&)>& on_row) {
  const std::string_view query = towards == Towards::kLater ? ACCEL_SELECT_USAGE
                                     "WHERE start_unix_s >= ? ORDER BY start_unix_s"
                                                            : ACCEL_SELECT_USAGE
                                     "WHERE start_unix_s < ? ORDER BY start_unix_s DESC";
  return sql.Run(query, {unix_s}, [&on_row](const SqlRow& row) {
    return on_row({{row.Number(0), row.Number(1), row.Number(2), row.Number(3),
                    static_cast<uint32_t>(row.Number(4))},
                   {{row.Unsigned(5), row.Unsigned(6), row.Unsigned(9), row.Unsigned(10),
                     row.Unsigned(11), row.Unsigned(12)},
                    static_cast<Basis>(row.Number(7)),
                    !row.IsNull(6),
                    row.Number(8) != 0,
                    row.Unsigned(13),
                    static_cast<int64_t>(row.Unsigned(0) + row.Unsigned(14)),
                    static_cast<int64_t>(row.Unsigned(0) + row.Unsigned(15))},
                   row.Number(16) != 0});
  });
}

// A damaged date or pointer could mislead the search for the first row, or end the range early. So
// the rows on either side are checked too, for more than the length of a page.
absl::Status ReadUsage(Sql& sql, int64_t from_unix_s, int64_t to_unix_s,
                       const std::function<void(const UsageRow&)>& on_row) {
  for (const Towards towards : {Towards::kEarlier, Towards::kLater}) {
    std::optional<RowKey> last;
    int outside = 0;
    ACCEL_TRY(WalkUsage(sql, from_unix_s, towards, [&](const UsageRow& row) {
      const bool later = towards == Towards::kLater;
      const bool in_order = last ? (later ? *last < row.key : row.key < *last)
                                 : later == (row.key.start_unix_s >= from_unix_s);
      if (!row.intact || !in_order) return absl::DataLossError("a row of usage is damaged");
      last = row.key;
      if (!later || row.key.start_unix_s >= to_unix_s) {
        return ++outside < kRowsOverAPage ? absl::OkStatus() : Sql::Stop();
      }
      on_row(row);
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::StatusOr<Account> AccountOf(Sql& sql, int64_t uid, int64_t job) {
  Account account{static_cast<int32_t>(uid)};
  if (job == 0) return account;
  ACCEL_TRY(
      sql.Run("SELECT name, private, crc FROM jobs WHERE id = ?", {job}, [&](const SqlRow& row) {
        if (row.Number(2) == RowCrc(uid, row.Bytes(0))) account.job = row.Bytes(0);
        account.is_private = row.Number(1) != 0;
        return absl::OkStatus();
      }));
  if (account.job.empty()) return absl::DataLossError("the name of a job is damaged");
  return account;
}

}  // namespace accelstat
