// The little of libpq that a fleet needs, with errors as values. The library is loaded when it is
// first used, since with those that it needs it would slow the start of every command.
#pragma once

#include <fmt/ranges.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "proto/base/status.h"
#include "proto/base/time.h"

struct pg_conn;
struct pg_result;

namespace accelstat {

// A URL or connection string of libpq's. One with a password is refused, since any user can read a
// command line. No error repeats a text that may have one.
absl::StatusOr<std::string> ParseFleetUrl(const std::string& text);

template <typename Numbers>
std::string PgArray(const Numbers& numbers) {
  return fmt::format("{{{}}}", fmt::join(numbers, ","));
}

// A row of an answer. It is valid during the call that gets it.
class PgRow {
 public:
  PgRow(const pg_result* result, int row) : result_(result), row_(row) {}

  // Empty for NULL.
  std::string_view Raw(int column) const;
  // Hosts wrote these, so they are made printable.
  std::string Text(int column) const;
  std::optional<int64_t> Optional(int column) const;
  int64_t Number(int column) const { return Optional(column).value_or(0); }
  uint64_t Unsigned(int column) const;
  bool Flag(int column) const { return Raw(column) == "t"; }

 private:
  const pg_result* result_;
  int row_;
};

// One connection, for one thread at a time.
class Postgres {
 public:
  using OnRow = std::function<void(const PgRow&)>;

  // With `patience`, a statement fails once the server has been silent for that long.
  static absl::StatusOr<std::unique_ptr<Postgres>> Connect(
      const std::string& url, std::optional<Clock::duration> patience = {});
  Postgres(pg_conn* connection, std::optional<Clock::duration> patience)
      : connection_(connection), patience_(patience) {}
  Postgres(const Postgres&) = delete;
  ~Postgres();

  // Without values it may be several statements.
  absl::Status Run(const std::string& statement, const std::vector<std::string>& values = {},
                   const OnRow& on_row = {});
  // The first column of the last row. Nothing if there is no row, or that is NULL.
  absl::StatusOr<std::optional<int64_t>> Number(const std::string& statement,
                                                const std::vector<std::string>& values = {});

 private:
  absl::Status AwaitResult();
  absl::Status Failure(const pg_result* result = nullptr) const;

  pg_conn* connection_;
  std::optional<Clock::duration> patience_;
};

}  // namespace accelstat
