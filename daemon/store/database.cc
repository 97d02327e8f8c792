#include "daemon/store/database.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "driver/usage/saved_totals.h"
#include "proto/base/file.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr int64_t kApplicationId = 0x41435354;  // "ACST"
constexpr int64_t kSchemaVersion = 1;
constexpr size_t kUidTimeBytes = 12;
constexpr std::string_view kSchema = R"(
CREATE TABLE devices(device INTEGER PRIMARY KEY, chip TEXT, boot_id INTEGER, number INTEGER,
  crashes INTEGER, timeouts INTEGER, gaps INTEGER, totals BLOB, crc INTEGER);
CREATE TABLE journal(id INTEGER PRIMARY KEY, device INTEGER, unix_s INTEGER, chip TEXT,
  kind INTEGER, boot_id INTEGER, number INTEGER, data BLOB, crc INTEGER);
CREATE TABLE history(seconds INTEGER, start INTEGER, device INTEGER, times BLOB, crc INTEGER,
  UNIQUE(seconds, start, device));)";

absl::Status SyncPath(const std::string& path) {
  const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return fd && fsync(fd.get()) == 0 ? absl::OkStatus() : SystemError("cannot sync");
}

// Under another name first, so that a state.db without its tables is always a damaged one.
absl::Status CreateDatabase(const std::string& path) {
  const std::string draft = path + ".new";
  for (const char* suffix : {"", "-wal"}) unlink((draft + suffix).c_str());
  {
    ACCEL_ASSIGN(const auto sql, Sql::Open(draft, Sql::Mode::kCreate));
    ACCEL_TRY(sql->Script(fmt::format(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA application_id = {};"
        "PRAGMA user_version = {}; {} PRAGMA journal_mode = WAL",
        kApplicationId, kSchemaVersion, kSchema)));
    sql->TidyOnClose();
  }
  ACCEL_TRY(SyncPath(draft));
  if (rename(draft.c_str(), path.c_str()) != 0) return SystemError("cannot create");
  return SyncPath(std::filesystem::path(path).parent_path());
}

// SQLite would delete or overwrite a log that it cannot use. Returns whether there is a database.
absl::StatusOr<bool> CheckStateFiles(const std::string& path) {
  struct stat file {};
  struct stat log {};
  const bool exists = stat(path.c_str(), &file) == 0;
  if (!exists && errno != ENOENT) return SystemError("cannot read");
  if (exists && (!S_ISREG(file.st_mode) || file.st_size == 0)) {
    return absl::DataLossError("it is empty, or not a file");
  }
  constexpr off_t kLogHeaderBytes = 32;
  if (stat((path + "-wal").c_str(), &log) != 0 || log.st_size <= kLogHeaderBytes) return exists;
  if (!exists) return absl::DataLossError("it is missing, but its -wal file is there");
  ACCEL_ASSIGN(const Fd fd, OpenInput(path + "-wal"));
  std::string magic(3, '\0');
  ACCEL_TRY(ReadSome(fd.get(), magic.data(), magic.size()).status());
  if (magic != "\x37\x7f\x06") return absl::DataLossError("its -wal file is not a log");
  return true;
}

absl::Status CheckDatabase(Sql& sql) {
  ACCEL_ASSIGN(const int64_t application, sql.Number("PRAGMA application_id"));
  if (application != kApplicationId) return Invalid("it is another program's database");
  ACCEL_ASSIGN(const int64_t version, sql.Number("PRAGMA user_version"));
  if (version != kSchemaVersion) {
    return Invalid("it has version {}, and this acceld reads version {}{}", version, kSchemaVersion,
                   version > kSchemaVersion ? ", so it needs a newer acceld" : "");
  }
  return sql.Run("PRAGMA integrity_check(1)", {}, [](const SqlRow& row) {
    return row[0].bytes == "ok" ? absl::OkStatus() : absl::DataLossError(Printable(row[0].bytes));
  });
}

absl::Status ReadDeviceRow(const SqlRow& row, State& state) {
  ACCEL_ASSIGN(const Chip* chip, FindChip(row[1].bytes));
  DeviceState device{UsageStats(*chip),
                     {row[4].bits(), row[5].bits(), row[6].bits()},
                     {row[2].bits(), row[3].bits()}};
  accel::v1::SavedTotals totals;
  if (!totals.ParseFromArray(row[7].bytes.data(), static_cast<int>(row[7].bytes.size()))) {
    return absl::DataLossError("the totals cannot be read");
  }
  ACCEL_TRY(RestoreTotals(totals, device.usage));
  state.devices.emplace(static_cast<uint32_t>(row[0].number), std::move(device));
  return absl::OkStatus();
}

absl::Status ReadHistoryRow(const SqlRow& row, State& state) {
  const BucketKey key{row[0].number, row[1].number, static_cast<uint32_t>(row[2].number)};
  const std::string_view bytes = row[3].bytes;
  if (std::count(kPeriodSeconds.begin(), kPeriodSeconds.end(), key.seconds) == 0 || bytes.empty() ||
      bytes.size() % kUidTimeBytes != 0) {
    return absl::DataLossError("not a period's times");
  }
  std::vector<UidTime> times;
  times.reserve(bytes.size() / kUidTimeBytes);
  for (size_t at = 0; at < bytes.size(); at += kUidTimeBytes) {
    times.push_back({Load<int32_t>(&bytes[at]), Load<uint64_t>(&bytes[at + 4])});
  }
  state.history[key] = std::make_shared<const std::vector<UidTime>>(std::move(times));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<State> ReadState(const std::string& path, size_t max_history_rows) {
  State state;
  ACCEL_ASSIGN(const bool exists, CheckStateFiles(path));
  if (!exists) return state;
  ACCEL_ASSIGN(const auto sql, Sql::Open(path, Sql::Mode::kRead));
  ACCEL_TRY(CheckDatabase(*sql));
  ACCEL_TRY(
      sql->ReadTable("devices", 8, [&](const auto& row) { return ReadDeviceRow(row, state); }));
  ACCEL_TRY(
      sql->ReadTable("history", 4, [&](const auto& row) { return ReadHistoryRow(row, state); }));

  History history(max_history_rows, state.history);
  std::map<uint32_t, uint64_t> total_us;
  for (const auto& [index, device] : state.devices) total_us[index] = TotalTimeUs(device.usage);
  ACCEL_TRY(sql->ReadTable("journal", 8, [&](const SqlRow& row) {
    ACCEL_ASSIGN(const Chip* chip, FindChip(row[3].bytes));
    const Entry entry{row[0].number,
                      static_cast<uint32_t>(row[1].number),
                      row[2].number,
                      chip,
                      static_cast<Entry::Kind>(row[4].number),
                      {row[5].bits(), row[6].bits()},
                      std::string(row[7].bytes)};
    if (!state.devices.contains(entry.device)) {
      state.devices.emplace(entry.device, DeviceState{UsageStats(*chip), {}, {}});
    }
    state.last_entry = entry.id;
    return Redo(entry, state.devices.at(entry.device), history, total_us[entry.device]);
  }));
  state.history = history.buckets();
  return state;
}

// SQLite syncs the database itself, before it reuses the log.
absl::Status SyncState(const std::string& path) { return SyncPath(path + "-wal"); }

absl::Status Database::Connect() {
  sql_.reset();
  written_.reset();
  ACCEL_ASSIGN(const bool exists, CheckStateFiles(path_));
  if (!exists) ACCEL_TRY(CreateDatabase(path_));
  ACCEL_ASSIGN(sql_, Sql::Open(path_, Sql::Mode::kWrite));
  return Write([this] {
    return sql_->Script(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = 64;"
        "PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = 16777216");
  });
}

absl::Status Database::Write(const std::function<absl::Status()>& write) {
  if (!sql_) return error_;
  absl::Status status = write();
  if (!status.ok()) {
    error_ = status;
    sql_.reset();  // Which rolls back.
  }
  return status;
}

absl::Status Database::Append(const Entry& entry) {
  return Write([&] {
    return sql_->Insert("INSERT INTO journal VALUES(?, ?, ?, CAST(? AS TEXT), ?, ?, ?, ?, ?)",
                        {entry.id, entry.device, entry.unix_s, entry.chip->name, int{entry.kind},
                         entry.position.boot_id, entry.position.number, entry.data});
  });
}

absl::Status Database::Checkpoint(const State& state, size_t& bytes) {
  return Write([&] {
    ACCEL_TRY(sql_->Run("BEGIN"));
    ACCEL_TRY(sql_->Run("DELETE FROM journal WHERE id <= ?", {state.last_entry}));
    for (const auto& [index, device] : state.devices) {
      const std::string totals = SaveTotals(device.usage, true).SerializeAsString();
      bytes += totals.size();
      ACCEL_TRY(sql_->Insert(
          "REPLACE INTO devices VALUES(?, CAST(? AS TEXT), ?, ?, ?, ?, ?, ?, ?)",
          {index, device.usage.chip().name, device.position.boot_id, device.position.number,
           device.incidents.crashes, device.incidents.timeouts, device.incidents.gaps, totals}));
    }
    ACCEL_TRY(WriteHistory(state.history, bytes));
    return sql_->Run("COMMIT");
  });
}

absl::Status Database::WriteHistory(const Buckets& history, size_t& bytes) {
  if (!written_) ACCEL_TRY(sql_->Run("DELETE FROM history"));
  const Buckets old = std::exchange(written_, history).value_or(Buckets());
  for (const auto& [key, bucket] : old) {
    if (history.contains(key)) continue;
    ACCEL_TRY(sql_->Run("DELETE FROM history WHERE seconds = ? AND start = ? AND device = ?",
                        {key.seconds, key.start, key.device}));
  }
  for (const auto& [key, bucket] : history) {
    if (const auto same = old.find(key); same != old.end() && same->second == bucket) continue;
    std::string times;
    for (const UidTime& time : *bucket) {
      AppendRaw(times, time.uid);
      AppendRaw(times, time.time_us);
    }
    bytes += times.size();
    ACCEL_TRY(sql_->Insert("REPLACE INTO history VALUES(?, ?, ?, ?, ?)",
                           {key.seconds, key.start, key.device, times}));
  }
  return absl::OkStatus();
}

void Database::Close() {
  if (sql_) sql_->TidyOnClose();
  sql_.reset();
}

}  // namespace accelstat
