#include "daemon/store/tables.h"

#include <algorithm>

#include "daemon/store/row_blobs.h"
#include "driver/ledger/saved_totals.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr int64_t kApplicationId = 0x41435354;  // "ACST"
constexpr int64_t kSchemaVersion = 2;
constexpr std::string_view kSchema = R"(
CREATE TABLE devices(device INTEGER PRIMARY KEY, chip TEXT, boot_id INTEGER, number INTEGER,
  crashes INTEGER, timeouts INTEGER, gaps INTEGER, totals BLOB, crc INTEGER);
CREATE TABLE journal(id INTEGER PRIMARY KEY, device INTEGER, unix_s INTEGER, chip TEXT,
  kind INTEGER, boot_id INTEGER, number INTEGER, data BLOB, crc INTEGER);
CREATE TABLE history(seconds INTEGER, start INTEGER, device INTEGER, times BLOB, crc INTEGER,
  UNIQUE(seconds, start, device));)";
// A file of version 1 may lack these. New tables go last: see recovery.cc.
constexpr std::string_view kLaterSchema = R"(
CREATE TABLE IF NOT EXISTS extras(device INTEGER PRIMARY KEY, number INTEGER, idle INTEGER,
  total_us INTEGER, places INTEGER, series BLOB, crc INTEGER);
CREATE TABLE IF NOT EXISTS recoveries(unix_s INTEGER, damage TEXT, folder TEXT, crc INTEGER);)";

absl::Status CheckDatabase(Sql& sql) {
  ACCEL_ASSIGN(const int64_t application, sql.Number("PRAGMA application_id"));
  if (application != kApplicationId) return Invalid("it is another program's database");
  ACCEL_ASSIGN(const int64_t version, sql.Number("PRAGMA user_version"));
  if (version < 1 || version > kSchemaVersion) {
    return Invalid("it has version {}, and this acceld reads versions 1 to {}{}", version,
                   kSchemaVersion, version > kSchemaVersion ? ", so it needs a newer acceld" : "");
  }
  return sql.Run("PRAGMA integrity_check(1)", {}, [](const SqlRow& row) {
    return row[0].bytes == "ok" ? absl::OkStatus() : absl::DataLossError(Printable(row[0].bytes));
  });
}

// Builds a state from rows, which must come in the order of Read.
class StateReader {
 public:
  using OnRow = absl::Status (StateReader::*)(const SqlRow&);
  using ReadTable = std::function<absl::Status(const std::string&, size_t, const Sql::OnRow&)>;

  explicit StateReader(const StateLimits& limits) : limits_(limits) {}

  absl::StatusOr<State> Read(const ReadTable& read_table) {
    const auto read = [&](const std::string& table, size_t columns, OnRow on_row) {
      return read_table(table, columns, std::bind_front(on_row, this));
    };
    ACCEL_TRY(read("devices", 8, &StateReader::OnDevice));
    ACCEL_TRY(read("extras", 6, &StateReader::OnExtras));
    ACCEL_TRY(read("recoveries", 3, &StateReader::OnRecovery));
    ACCEL_TRY(read("history", 4, &StateReader::OnPeriod));
    history_ = History(limits_.history_rows, state_.history);
    ACCEL_TRY(read("journal", 8, &StateReader::OnEntry));
    state_.history = history_.buckets();
    // Only now: the journal was counted under the limit of its own daemon.
    for (auto& [slot, device] : state_.devices) device.series.SetLimit(limits_.uid_series);
    return std::move(state_);
  }

 private:
  absl::Status OnDevice(const SqlRow& row) {
    ACCEL_ASSIGN(const Chip* chip, ChipFromStored(row[1].bytes));
    accel::v1::SavedTotals totals;
    if (!totals.ParseFromArray(row[7].bytes.data(), static_cast<int>(row[7].bytes.size()))) {
      return absl::DataLossError("the totals cannot be read");
    }
    Ledger ledger(*chip);
    ACCEL_TRY(RestoreTotals(totals, ledger));
    DeviceState device = DeviceState::Of(std::move(ledger), limits_);
    device.incidents = {row[4].bits(), row[5].bits(), row[6].bits()};
    device.position = {row[2].bits(), row[3].bits()};
    device.about = totals.device();
    if (totals.has_job_series()) device.job_series = {limits_.job_series, totals.job_series()};
    state_.devices.emplace(static_cast<uint32_t>(row[0].number), std::move(device));
    return absl::OkStatus();
  }

  // A part counts only if it matches the checkpoint, which an earlier version may have written
  // since.
  absl::Status OnExtras(const SqlRow& row) {
    const auto found = state_.devices.find(static_cast<uint32_t>(row[0].number));
    if (found == state_.devices.end()) return absl::DataLossError("there is no such device");
    DeviceState& device = found->second;
    device.position.idle = row[1].bits() == device.position.number && row[2].number != 0;
    ACCEL_ASSIGN(std::vector<UidTime> times, UnpackTimes(row[5].bytes));
    if (row[3].bits() == device.series.total_us()) {
      device.series =
          UidSeries(static_cast<uint32_t>(row[4].number), std::move(times), row[3].bits());
    }
    return absl::OkStatus();
  }

  absl::Status OnRecovery(const SqlRow& row) {
    accel::v1::Recovery& recovery = state_.recoveries.emplace_back();
    recovery.set_unix_s(row[0].number);
    recovery.set_damage(Printable(row[1].bytes));
    recovery.set_folder(Printable(row[2].bytes));
    return absl::OkStatus();
  }

  absl::Status OnPeriod(const SqlRow& row) {
    const BucketKey key{row[0].number, row[1].number, static_cast<uint32_t>(row[2].number)};
    ACCEL_ASSIGN(std::vector<UsageRow> rows, UnpackRows(row[3].bytes, names_));
    if (std::ranges::count(kPeriodSeconds, key.seconds) == 0 || rows.empty()) {
      return absl::DataLossError("not a period's rows");
    }
    state_.history[key] = std::make_shared<const std::vector<UsageRow>>(std::move(rows));
    return absl::OkStatus();
  }

  absl::Status OnEntry(const SqlRow& row) {
    ACCEL_ASSIGN(const Chip* chip, ChipFromStored(row[3].bytes));
    const Entry entry{row[0].number,
                      static_cast<uint32_t>(row[1].number),
                      row[2].number,
                      chip,
                      static_cast<Entry::Kind>(row[4].number),
                      {row[5].bits(), row[6].bits()},
                      std::string(row[7].bytes)};
    if (!state_.devices.contains(entry.slot)) {
      state_.devices.emplace(
          entry.slot, DeviceState::Of(LedgerOfHistory(state_.history, entry.slot, *chip), limits_));
    }
    state_.last_entry = entry.id;
    return Redo(entry, state_.devices.at(entry.slot), history_);
  }

  StateLimits limits_;
  State state_;
  JobNames names_;
  History history_{0};
};

absl::Status WriteDevice(Sql& sql, uint32_t slot, const DeviceState& device, size_t& bytes) {
  accel::v1::SavedTotals saved = SaveTotals(device.ledger, true);
  *saved.mutable_device() = device.about;
  *saved.mutable_job_series() = device.job_series.Save();
  const std::string totals = saved.SerializeAsString();
  const std::string series = PackTimes(device.series.series());
  bytes += totals.size() + series.size();
  ACCEL_TRY(sql.Insert(
      "REPLACE INTO devices VALUES(?, CAST(? AS TEXT), ?, ?, ?, ?, ?, ?, ?)",
      {slot, device.ledger.chip().stored, device.position.boot_id, device.position.number,
       device.incidents.crashes, device.incidents.timeouts, device.incidents.gaps, totals}));
  return sql.Insert("REPLACE INTO extras VALUES(?, ?, ?, ?, ?, ?, ?)",
                    {slot, device.position.number, device.position.idle, device.series.total_us(),
                     device.series.limit(), series});
}

absl::Status StartAfresh(Sql& sql, const State& state) {
  ACCEL_TRY(sql.Script(
      fmt::format("PRAGMA user_version = {}; {} DELETE FROM history; DELETE FROM recoveries",
                  kSchemaVersion, kLaterSchema)));
  for (const accel::v1::Recovery& recovery : state.recoveries) {
    ACCEL_TRY(sql.Insert("INSERT INTO recoveries VALUES(?, CAST(? AS TEXT), CAST(? AS TEXT), ?)",
                         {recovery.unix_s(), recovery.damage(), recovery.folder()}));
  }
  return absl::OkStatus();
}

absl::Status WriteHistory(Sql& sql, const Buckets& history, const Buckets& old, size_t& bytes) {
  for (const auto& [key, bucket] : old) {
    if (history.contains(key)) continue;
    ACCEL_TRY(sql.Run("DELETE FROM history WHERE seconds = ? AND start = ? AND device = ?",
                      {key.seconds, key.start, key.slot}));
  }
  for (const auto& [key, bucket] : history) {
    if (const auto same = old.find(key); same != old.end() && same->second == bucket) continue;
    const std::string rows = PackRows(*bucket);
    bytes += rows.size();
    ACCEL_TRY(sql.Insert("REPLACE INTO history VALUES(?, ?, ?, ?, ?)",
                         {key.seconds, key.start, key.slot, rows}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CreateTables(Sql& sql) {
  return sql.Script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {} {}",
                                kApplicationId, kSchemaVersion, kSchema, kLaterSchema));
}

absl::StatusOr<State> ReadTables(Sql& sql, const StateLimits& limits) {
  ACCEL_TRY(CheckDatabase(sql));
  return StateReader(limits).Read(
      [&sql](const std::string& table, size_t columns, const Sql::OnRow& on_row) -> absl::Status {
        const bool may_lack = table == "extras" || table == "recoveries";
        ACCEL_ASSIGN(
            const int64_t exists,
            sql.Number(fmt::format("SELECT count(*) FROM sqlite_master WHERE name = '{}'", table)));
        return may_lack && exists == 0 ? absl::OkStatus() : sql.ReadTable(table, columns, on_row);
      });
}

State SalvageTables(Sql& sql, const StateLimits& limits) {
  const auto salvage = [&sql](const std::string& table, size_t columns, const Sql::OnRow& on_row) {
    sql.SalvageTable(table, columns, on_row);
    return absl::OkStatus();
  };
  return StateReader(limits).Read(salvage).value_or(State());
}

absl::Status WriteEntry(Sql& sql, const Entry& entry) {
  return sql.Insert("INSERT INTO journal VALUES(?, ?, ?, CAST(? AS TEXT), ?, ?, ?, ?, ?)",
                    {entry.id, entry.slot, entry.unix_s, entry.chip->stored, int{entry.kind},
                     entry.position.boot_id, entry.position.number, entry.data});
}

absl::StatusOr<size_t> WriteCheckpoint(Sql& sql, const State& state,
                                       const std::optional<Buckets>& written) {
  size_t bytes = 0;
  ACCEL_TRY(sql.Run("BEGIN"));
  ACCEL_TRY(sql.Run("DELETE FROM journal WHERE id <= ?", {state.last_entry}));
  if (!written) ACCEL_TRY(StartAfresh(sql, state));
  for (const auto& [slot, device] : state.devices) ACCEL_TRY(WriteDevice(sql, slot, device, bytes));
  const Buckets none;
  ACCEL_TRY(WriteHistory(sql, state.history, written ? *written : none, bytes));
  ACCEL_TRY(sql.Run("COMMIT"));
  return bytes;
}

}  // namespace accelstat
