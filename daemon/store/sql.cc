#include "daemon/store/sql.h"

#include <sqlite3.h>
#include <unistd.h>

#include <set>
#include <span>

#include "proto/base/text.h"
#include "proto/formats/recording.h"

namespace accelstat {
namespace {

int64_t RowChecksum(std::span<const SqlValue> values) {
  uint32_t crc = 0;
  for (const SqlValue& value : values) {
    crc = ExtendCrc(crc, AsBytes(value.is_bytes ? value.bytes : RawBytesOf(value.number)));
  }
  return crc;
}

bool IsIntact(std::span<const SqlValue> row, size_t columns) {
  return row.size() == columns + 1 && row.back().number == RowChecksum(row.first(columns));
}

SqlValue ColumnValue(sqlite3_stmt* statement, int column) {
  if (sqlite3_column_type(statement, column) == SQLITE_INTEGER) {
    return sqlite3_column_int64(statement, column);
  }
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement, column));
  return std::string_view(data, static_cast<size_t>(sqlite3_column_bytes(statement, column)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Sql>> Sql::Open(const std::string& path, Mode mode) {
  std::string uri = "file:";
  for (const char c : path) uri += fmt::format("%{:02x}", static_cast<uint8_t>(c));
  int flags = mode == Mode::kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
  if (mode == Mode::kCreate) flags |= SQLITE_OPEN_CREATE;
  // Without `immutable`, even a read-only connection would create a missing log.
  const bool immutable = mode == Mode::kRead && access((path + "-wal").c_str(), F_OK) != 0;
  uri += immutable ? "?immutable=1" : "?vfs=unix-none";
  std::unique_ptr<Sql> sql(new Sql);
  ACCEL_TRY(sql->Check(sqlite3_open_v2(uri.c_str(), &sql->db_, flags | SQLITE_OPEN_URI, nullptr)));
  sqlite3_db_config(sql->db_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  // This keeps the log's index in memory: a mapped file would raise SIGBUS on a failing disk.
  ACCEL_TRY(sql->Script("PRAGMA locking_mode = EXCLUSIVE"));
  return sql;
}

absl::StatusOr<std::unique_ptr<Sql>> Sql::OpenInMemory() {
  std::unique_ptr<Sql> sql(new Sql);
  ACCEL_TRY(sql->Check(sqlite3_open(":memory:", &sql->db_)));
  return sql;
}

absl::StatusOr<std::string> Sql::Image() {
  sqlite3_int64 size = 0;
  const std::unique_ptr<void, void (*)(void*)> bytes(sqlite3_serialize(db_, "main", &size, 0),
                                                     sqlite3_free);
  if (!bytes) return absl::UnavailableError("out of memory");
  return std::string(static_cast<const char*>(bytes.get()), static_cast<size_t>(size));
}

Sql::~Sql() {
  for (const auto& [text, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(db_);
}

void Sql::TidyOnClose() { sqlite3_db_config(db_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr); }

absl::Status Sql::Check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_DONE) return absl::OkStatus();
  std::string why = Printable(sqlite3_errmsg(db_));
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR) {
    return absl::DataLossError(why);
  }
  if (code == SQLITE_FULL) return absl::ResourceExhaustedError(why);
  if (const int error = sqlite3_system_errno(db_);
      error != 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)) {
    why += ": " + std::generic_category().message(error);
  }
  return absl::UnavailableError(why);
}

absl::Status Sql::Script(const std::string& statements) {
  return Check(sqlite3_exec(db_, statements.c_str(), nullptr, nullptr, nullptr));
}

absl::Status Sql::Run(const std::string& text, const SqlRow& values, const OnRow& on_row) {
  sqlite3_stmt*& statement = statements_[text];
  if (statement == nullptr) {
    ACCEL_TRY(Check(sqlite3_prepare_v2(db_, text.c_str(), -1, &statement, nullptr)));
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> reset(statement, sqlite3_reset);
  int index = 0;
  for (const SqlValue& value : values) {
    const char* data = value.bytes.empty() ? "" : value.bytes.data();
    ACCEL_TRY(Check(value.is_bytes ? sqlite3_bind_blob64(statement, ++index, data,
                                                         value.bytes.size(), SQLITE_STATIC)
                                   : sqlite3_bind_int64(statement, ++index, value.number)));
  }
  int code = 0;
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
    SqlRow row;
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      row.push_back(ColumnValue(statement, column));
    }
    if (on_row) ACCEL_TRY(on_row(row));
  }
  return Check(code);
}

absl::StatusOr<int64_t> Sql::Number(const std::string& statement) {
  int64_t number = 0;
  ACCEL_TRY(Run(statement, {}, [&number](const SqlRow& row) {
    number = row[0].number;
    return absl::OkStatus();
  }));
  return number;
}

absl::Status Sql::Insert(const std::string& statement, SqlRow values) {
  values.emplace_back(RowChecksum(values));
  return Run(statement, values);
}

absl::Status Sql::ReadTable(const std::string& table, size_t columns, const OnRow& on_row) {
  size_t count = 0;
  return Run(fmt::format("SELECT * FROM {} ORDER BY rowid", table), {}, [&](const SqlRow& row) {
    return At(fmt::format("row {} of table {}", ++count, table),
              IsIntact(row, columns) ? on_row(row) : absl::DataLossError("wrong checksum"));
  });
}

// A scan ends at the first bad page. So it starts again ever further on, and from where that works
// it also scans back towards the damage.
void Sql::SalvageTable(const std::string& table, size_t columns, const OnRow& on_row) {
  constexpr int64_t kHighestRowid = int64_t{1} << 48;
  std::set<int64_t> rowids;
  const auto scan = [&](std::string_view condition, int64_t from) {
    return Run(fmt::format("SELECT rowid FROM {} NOT INDEXED WHERE rowid {}", table, condition),
               {from}, [&rowids](const SqlRow& row) {
                 const bool is_new =
                     row[0].number < kHighestRowid && rowids.insert(row[0].number).second;
                 return is_new ? absl::OkStatus() : absl::AlreadyExistsError("");
               });
  };
  for (int64_t from = 0, step = 1; from < kHighestRowid; from += step) {
    const size_t before = rowids.size();
    const absl::Status forward = scan(">= ? ORDER BY rowid", from);
    scan("< ? ORDER BY rowid DESC", from).IgnoreError();
    if (forward.ok()) break;
    step = rowids.size() > before ? 1 : 2 * step;
    if (!rowids.empty()) from = std::max(from, *rowids.rbegin());
  }
  // One by one, since a long row has pages of its own that may be bad.
  for (const int64_t rowid : rowids) {
    Run(fmt::format("SELECT * FROM {} WHERE rowid = ?", table), {rowid}, [&](const SqlRow& row) {
      return IsIntact(row, columns) ? on_row(row) : absl::OkStatus();
    }).IgnoreError();
  }
}

}  // namespace accelstat
