// The rows of the history: usage, the names of its jobs, and gaps.
#pragma once

#include "daemon/store/bookings.h"
#include "daemon/store/sql.h"

namespace accelstat {

struct RowKey {
  int64_t start_unix_s = 0, seconds = 0;
  int64_t uid = 0;  // As ShownUid gives it.
  int64_t job = 0;  // A row of `jobs`, or 0 for no job.
  uint32_t slot = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 in the generated comparison.
  auto operator<=>(const RowKey&) const = default;
};

struct UsageRow {
  RowKey key;
  Sum sum;
  bool intact = true;  // Its checksum is right.
};

inline constexpr int kRowsOverAPage = 48;  // More than fit in one.

// Each adds to the row with that key, or makes it.
absl::Status AddUsage(Sql& sql, const RowKey& key, const Sum& sum);
absl::Status AddUsage(Sql& sql, const UsageKey& key, const Sum& sum);
absl::Status AddGap(Sql& sql, const GapRow& gap);

// Once a state has been sent to a fleet, it notes which quarters of an hour change. The three above
// do so themselves.
absl::Status MarkUnsentFrom(Sql& sql, int64_t unix_s);

// The rows that start in a range, in order. DataLoss if a row on the way is damaged.
absl::Status ReadUsage(Sql& sql, int64_t from_unix_s, int64_t to_unix_s,
                       const std::function<void(const UsageRow&)>& on_row);

// The rows from a moment on, or back from just before it, damaged ones too, until `on_row` returns
// Sql::Stop().
enum class Towards : uint8_t { kLater, kEarlier };
absl::Status WalkUsage(Sql& sql, int64_t unix_s, Towards towards,
                       const std::function<absl::Status(const UsageRow&)>& on_row);

// DataLoss if the row of the job is missing or damaged.
absl::StatusOr<Account> AccountOf(Sql& sql, int64_t uid, int64_t job);

// Reads every page of a table, or of all. Only this notices a page that has lost some of its rows.
absl::Status CheckPages(Sql& sql, std::string_view table = "");
absl::Status CheckGaps(Sql& sql);

// The checksum of a row that holds text or a message.
int64_t RowCrc(int64_t number, std::string_view bytes);

}  // namespace accelstat
