// Points in wall time, as people type and read them.
#pragma once

#include "proto/base/status.h"

namespace accelstat {

// Unix seconds from "now", a time ago ("2h"), or an ISO 8601 date, in UTC unless it has an offset.
absl::StatusOr<int64_t> ParseMoment(std::string_view text, int64_t now);

// "2025-03-01T14:30:00Z".
std::string FormatMoment(int64_t unix_s);

}  // namespace accelstat
