// Points in wall time, as people type and read them.
#pragma once

#include <absl/time/time.h>

#include "proto/base/status.h"

namespace accelstat {

// Unix seconds from "now", a time ago ("2h"), or an ISO 8601 month or date, which is in `zone`
// unless it has an offset.
absl::StatusOr<int64_t> ParseMoment(std::string_view text, int64_t now,
                                    absl::TimeZone zone = absl::UTCTimeZone());

// "2025-03-01T14:30:00Z" in UTC, and "2025-03-01T15:30:00+01:00" elsewhere.
std::string FormatMoment(int64_t unix_s, absl::TimeZone zone = absl::UTCTimeZone());

}  // namespace accelstat
