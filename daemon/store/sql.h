// The little of SQLite that the store needs. Every row ends in a checksum, since SQLite itself
// does not notice a changed byte in a value.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "proto/base/status.h"

struct sqlite3;
struct sqlite3_stmt;

namespace accelstat {

struct SqlValue {
  template <std::integral T>
  SqlValue(T value) : number(static_cast<int64_t>(value)) {}
  SqlValue(std::string_view value) : bytes(value), is_bytes(true) {}
  SqlValue(const std::string& value) : SqlValue(std::string_view(value)) {}

  uint64_t bits() const { return static_cast<uint64_t>(number); }

  int64_t number = 0;
  std::string_view bytes;
  bool is_bytes = false;
};
using SqlRow = std::vector<SqlValue>;

// One connection to a database. Damage is reported as DataLoss and a full disk as
// ResourceExhausted. Errors other than DataLoss may be temporary.
class Sql {
 public:
  using OnRow = std::function<absl::Status(const SqlRow&)>;
  enum class Mode : uint8_t { kRead, kWrite, kCreate };

  // Neither takes nor obeys locks, since any reader of the file could hold one. With kRead no file
  // is made or changed.
  static absl::StatusOr<std::unique_ptr<Sql>> Open(const std::string& path, Mode mode);
  static absl::StatusOr<std::unique_ptr<Sql>> OpenInMemory();
  Sql(const Sql&) = delete;
  ~Sql();

  absl::Status Script(const std::string& statements);
  absl::Status Run(const std::string& statement, const SqlRow& values = {},
                   const OnRow& on_row = {});
  absl::StatusOr<int64_t> Number(const std::string& statement);

  // Insert appends the checksum column, and ReadTable verifies it.
  absl::Status Insert(const std::string& statement, SqlRow values);
  absl::Status ReadTable(const std::string& table, size_t columns, const OnRow& on_row);
  // Passes over the pages and rows that are damaged, and over the errors of `on_row`.
  void SalvageTable(const std::string& table, size_t columns, const OnRow& on_row);

  // The bytes of the database, as a file would hold them.
  absl::StatusOr<std::string> Image();

  // Closing then moves the write-ahead log into the database, and removes it.
  void TidyOnClose();

 private:
  Sql() = default;
  absl::Status Check(int code) const;

  sqlite3* db_ = nullptr;
  std::map<std::string, sqlite3_stmt*> statements_;
};

}  // namespace accelstat
