// The tables of state.db, as docs/reference/state-format.md describes them.
#pragma once

#include <optional>

#include "daemon/store/sql.h"
#include "daemon/store/state.h"

namespace accelstat {

absl::Status CreateTables(Sql& sql);

// The checkpoint with the journal applied.
absl::StatusOr<State> ReadTables(Sql& sql, const StateLimits& limits);
// The same from a damaged file: all the rows that can be found and are intact.
State SalvageTables(Sql& sql, const StateLimits& limits);

absl::Status WriteEntry(Sql& sql, const Entry& entry);

// Also trims the journal. `written` is the history that the tables hold; without it all is written
// again, which also brings a file of version 1 up to date. Returns the size of what it wrote.
absl::StatusOr<size_t> WriteCheckpoint(Sql& sql, const State& state,
                                       const std::optional<Buckets>& written);

}  // namespace accelstat
