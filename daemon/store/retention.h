// Merges short periods of the history into longer ones. Every sum stays exact.
#pragma once

#include <set>

#include "daemon/store/sql.h"

namespace accelstat {

// Moments at which bills in progress begin, end or stand. No period is merged across one, since the
// bill would then count its usage twice or not at all.
using Pins = std::multiset<int64_t>;

// Keeps two days' worth of minutes with usage, and merges those furthest from `now` into quarters.
// It counts minutes and ignores their age, so a jump of the clock merges nothing.
absl::Status MergeOldMinutes(Sql& sql, int64_t now, const Pins& pins);

// For a history in memory. Past `most_bytes` it merges minutes, then the oldest quarters into UTC
// days, and last the users of the oldest days.
absl::Status FitHistory(Sql& sql, uint64_t most_bytes, const Pins& pins);

}  // namespace accelstat
