// The little of SQLite that the store needs, with errors as values.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "proto/base/status.h"

struct sqlite3;
struct sqlite3_stmt;

namespace accelstat {

struct Blob {
  std::string_view bytes;
};

// A statement's parameter. It only points to its text or bytes.
struct SqlValue {
  SqlValue() = default;  // NULL.
  template <std::integral T>
  SqlValue(T number) : value(static_cast<int64_t>(number)) {}
  SqlValue(std::string_view text) : value(text) {}
  SqlValue(const std::string& text) : value(std::string_view(text)) {}
  SqlValue(Blob blob) : value(blob) {}

  std::variant<std::monostate, int64_t, std::string_view, Blob> value;
};

// A row of an answer. It is valid during the call that gets it.
class SqlRow {
 public:
  explicit SqlRow(sqlite3_stmt* statement) : statement_(statement) {}

  int size() const;
  bool IsNull(int column) const;
  int64_t Number(int column) const;
  uint64_t Unsigned(int column) const { return static_cast<uint64_t>(Number(column)); }
  std::string_view Bytes(int column) const;  // Of a text or a blob.
  SqlValue Value(int column) const;

 private:
  sqlite3_stmt* statement_;
};

// One connection, for one thread at a time. Damage is reported as DataLoss and a full disk as
// ResourceExhausted. Errors other than DataLoss may pass.
class Sql {
 public:
  using Opened = absl::StatusOr<std::unique_ptr<Sql>>;
  // It may return Stop() to skip the remaining rows.
  using OnRow = std::function<absl::Status(const SqlRow&)>;
  static absl::Status Stop() { return absl::CancelledError(""); }

  // Neither takes nor obeys locks, since any reader of the file could hold one. Unless it is
  // `writable`, no file is made or changed.
  static Opened OpenFile(const std::string& path, bool writable);
  static Opened OpenInMemory();
  // A private database that spills to $TMPDIR or /var/tmp, and goes when it is closed.
  static Opened OpenTemporary();
  // Reads a database's bytes in place, and keeps them alive.
  static Opened OpenImage(std::shared_ptr<uint8_t> bytes, size_t size);
  Sql(const Sql&) = delete;
  ~Sql();

  absl::Status Script(const std::string& statements);
  absl::Status Run(std::string_view statement, std::span<const SqlValue> values,
                   const OnRow& on_row = {});
  absl::Status Run(std::string_view statement, std::initializer_list<SqlValue> values = {},
                   const OnRow& on_row = {}) {
    return Run(statement, std::span(values), on_row);
  }
  // The first column of the first row. Nothing if there is no row, or that is NULL.
  absl::StatusOr<std::optional<int64_t>> Number(std::string_view statement,
                                                std::initializer_list<SqlValue> values = {});
  // Commits what `write` does, or rolls it back if that fails.
  absl::Status Transaction(const std::function<absl::Status()>& write);

  // The size of the pages that are in use.
  absl::StatusOr<uint64_t> UsedBytes();
  // The database as a file would hold it.
  absl::StatusOr<std::string> Image();
  // Moves the write-ahead log into the database. Returns how many bytes of the log were valid.
  absl::StatusOr<uint64_t> EmptyLog();
  // Closing then removes the log.
  void TidyOnClose();

 private:
  Sql() = default;
  static Opened Open(const std::string& name, int flags, const char* pragmas);
  absl::Status Check(int code) const;

  sqlite3* db_ = nullptr;
  absl::flat_hash_map<std::string, sqlite3_stmt*> statements_;
  std::shared_ptr<uint8_t> image_;
};

}  // namespace accelstat
