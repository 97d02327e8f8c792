#include "daemon/store/sql.h"

#include <sqlite3.h>
#include <unistd.h>

#include <system_error>

#include "proto/base/text.h"

namespace accelstat {
namespace {

int Bind(sqlite3_stmt* statement, int index, const SqlValue& parameter) {
  // SQLite takes a null pointer for NULL, even with a length of 0.
  const auto data = [](std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); };
  if (const auto* number = std::get_if<int64_t>(&parameter.value)) {
    return sqlite3_bind_int64(statement, index, *number);
  }
  if (const auto* text = std::get_if<std::string_view>(&parameter.value)) {
    return sqlite3_bind_text64(statement, index, data(*text), text->size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  if (const auto* blob = std::get_if<Blob>(&parameter.value)) {
    return sqlite3_bind_blob64(statement, index, data(blob->bytes), blob->bytes.size(),
                               SQLITE_STATIC);
  }
  return sqlite3_bind_null(statement, index);
}

}  // namespace

int SqlRow::size() const { return sqlite3_column_count(statement_); }
bool SqlRow::IsNull(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}
int64_t SqlRow::Number(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view SqlRow::Bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

SqlValue SqlRow::Value(int column) const {
  switch (sqlite3_column_type(statement_, column)) {
    case SQLITE_NULL:
      return {};
    case SQLITE_TEXT:
      return Bytes(column);
    case SQLITE_BLOB:
      return Blob{Bytes(column)};
    default:
      return Number(column);
  }
}

Sql::Opened Sql::Open(const std::string& name, int flags, const char* pragmas) {
  std::unique_ptr<Sql> sql(new Sql);
  flags |= SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
  ACCEL_TRY(sql->Check(sqlite3_open_v2(name.c_str(), &sql->db_, flags, nullptr)));
  sqlite3_db_config(sql->db_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  ACCEL_TRY(sql->Script(pragmas));
  return sql;
}

Sql::Opened Sql::OpenFile(const std::string& path, bool writable) {
  std::string uri = "file:";
  for (const char c : path) uri += fmt::format("%{:02x}", static_cast<uint8_t>(c));
  // Without `immutable`, even a read-only connection would create a missing log.
  const bool immutable = !writable && access((path + "-wal").c_str(), F_OK) != 0;
  // An exclusive connection keeps the log's index in memory. In a mapped file, it would raise
  // SIGBUS on a failing disk.
  return Open(uri + (immutable ? "?immutable=1" : "?vfs=unix-none"),
              writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY,
              "PRAGMA locking_mode = EXCLUSIVE; PRAGMA temp_store = MEMORY");
}

Sql::Opened Sql::OpenInMemory() {
  return Open(":memory:", SQLITE_OPEN_READWRITE, "PRAGMA temp_store = MEMORY");
}

Sql::Opened Sql::OpenTemporary() {
  return Open("", SQLITE_OPEN_READWRITE, "PRAGMA journal_mode = OFF");
}

Sql::Opened Sql::OpenImage(std::shared_ptr<uint8_t> bytes, size_t size) {
  ACCEL_ASSIGN(std::unique_ptr<Sql> sql, OpenInMemory());
  const auto length = static_cast<sqlite3_int64>(size);
  ACCEL_TRY(sql->Check(sqlite3_deserialize(sql->db_, "main", bytes.get(), length, length,
                                           SQLITE_DESERIALIZE_READONLY)));
  sql->image_ = std::move(bytes);
  return sql;
}

Sql::~Sql() {
  for (const auto& [text, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(db_);
}

absl::Status Sql::Check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_DONE) return absl::OkStatus();
  std::string why = Printable(sqlite3_errmsg(db_));
  // Our statements are right, so one that does not fit the tables shows that those are damaged.
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
      code == SQLITE_CONSTRAINT) {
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

absl::Status Sql::Run(std::string_view text, std::span<const SqlValue> values,
                      const OnRow& on_row) {
  sqlite3_stmt*& kept = statements_[absl::string_view(text.data(), text.size())];
  if (kept == nullptr) {
    ACCEL_TRY(
        Check(sqlite3_prepare_v2(db_, text.data(), static_cast<int>(text.size()), &kept, nullptr)));
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(kept, sqlite3_reset);
  for (int index = 0; const SqlValue& value : values) {
    ACCEL_TRY(Check(Bind(statement.get(), ++index, value)));
  }
  int code = 0;
  while ((code = sqlite3_step(statement.get())) == SQLITE_ROW) {
    absl::Status status = on_row ? on_row(SqlRow(statement.get())) : absl::OkStatus();
    if (!status.ok()) return status == Stop() ? absl::OkStatus() : status;
  }
  return Check(code);
}

absl::StatusOr<std::optional<int64_t>> Sql::Number(std::string_view statement,
                                                   std::initializer_list<SqlValue> values) {
  std::optional<int64_t> number;
  ACCEL_TRY(Run(statement, values, [&number](const SqlRow& row) {
    if (!row.IsNull(0)) number = row.Number(0);
    return Stop();
  }));
  return number;
}

absl::Status Sql::Transaction(const std::function<absl::Status()>& write) {
  ACCEL_TRY(Run("BEGIN"));
  absl::Status status = write();
  if (status.ok()) status = Run("COMMIT");
  if (!status.ok()) Run("ROLLBACK").IgnoreError();  // Some errors have rolled it back already.
  return status;
}

absl::StatusOr<uint64_t> Sql::UsedBytes() {
  ACCEL_ASSIGN(const auto bytes,
               Number("SELECT (page_count - freelist_count) * page_size "
                      "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"));
  return static_cast<uint64_t>(bytes.value_or(0));
}

absl::StatusOr<std::string> Sql::Image() {
  sqlite3_int64 size = 0;
  const std::unique_ptr<void, void (*)(void*)> bytes(sqlite3_serialize(db_, "main", &size, 0),
                                                     sqlite3_free);
  if (!bytes) return absl::UnavailableError("out of memory");
  return std::string(static_cast<const char*>(bytes.get()), static_cast<size_t>(size));
}

// The sizes of the headers are those of https://sqlite.org/fileformat2.html#the_write_ahead_log.
absl::StatusOr<uint64_t> Sql::EmptyLog() {
  ACCEL_ASSIGN(const auto page_bytes, Number("PRAGMA page_size"));
  int frames = 0;
  ACCEL_TRY(
      Check(sqlite3_wal_checkpoint_v2(db_, "main", SQLITE_CHECKPOINT_FULL, &frames, nullptr)));
  ACCEL_TRY(Script("PRAGMA wal_checkpoint(TRUNCATE)"));
  return frames <= 0 ? 0 : static_cast<uint64_t>(32 + frames * (24 + page_bytes.value_or(0)));
}

void Sql::TidyOnClose() { sqlite3_db_config(db_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr); }

}  // namespace accelstat
