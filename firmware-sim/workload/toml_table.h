// Typed, range-checked reading of TOML tables, with errors that give the line and the column.
#pragma once

#include <toml++/toml.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/base/status.h"

namespace accelstat {

// Refuses text whose nesting or number of tables would cost the parser much stack or time.
absl::StatusOr<toml::table> ParseToml(std::string_view bytes, std::string_view file,
                                      size_t max_tables);

// A view of one table. A getter gives nothing if its key is absent or its value is bad. The first
// error is kept in the status that all tables of a file share, so a caller reads on and checks
// once.
class TomlTable {
 public:
  TomlTable(const toml::table& table, std::string_view file, absl::Status& status)
      : table_(&table), file_(file), status_(&status) {}

  // Call this before Require: a misspelt key is the likely cause of a missing one.
  void AllowOnly(const std::vector<std::string_view>& keys);
  void Require(std::string_view key, std::string_view example);
  std::vector<std::string_view> Keys() const;
  bool Has(std::string_view key) const { return table_->contains(key); }

  template <typename T>
  std::optional<T> Integer(std::string_view key, int64_t min, int64_t max) {
    const std::optional<int64_t> value = WideInteger(key, min, max);
    return value ? std::optional(static_cast<T>(*value)) : std::nullopt;
  }
  std::optional<double> Real(std::string_view key, double min, double max);
  std::optional<std::string> String(std::string_view key);
  // A string, or the text of a date with or without a time.
  std::optional<std::string> Date(std::string_view key);
  // A string, or an integer's digits.
  std::optional<std::string> Word(std::string_view key);
  // The index of a word in `choices`, whatever its case.
  std::optional<size_t> Choice(std::string_view key, const std::vector<std::string_view>& choices);
  // Each takes an integer, or a string such as "8 MB" or "800 MHz".
  std::optional<uint64_t> Bytes(std::string_view key, uint64_t min, uint64_t max);
  std::optional<uint32_t> Khz(std::string_view key);
  // A string such as "10ms", or a number of seconds.
  std::optional<uint64_t> TimeNs(std::string_view key, uint64_t min_ns = 0);

  std::optional<TomlTable> Table(std::string_view key);
  std::vector<TomlTable> Tables(std::string_view key, size_t max_count);

  // "FILE:LINE:COLUMN" of the key's value, or of the table if the key is absent.
  std::string Place(std::string_view key) const;
  // Records "PLACE: KEY: message".
  std::nullopt_t Fail(std::string_view key, std::string_view message);
  bool ok() const { return status_->ok(); }

 private:
  std::optional<int64_t> WideInteger(std::string_view key, int64_t min, int64_t max);
  std::nullopt_t WrongType(std::string_view key, std::string_view expected);

  const toml::table* table_;
  std::string_view file_;
  absl::Status* status_;
};

}  // namespace accelstat
