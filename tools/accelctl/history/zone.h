// The time zone of a report.
#pragma once

#include <absl/time/time.h>

#include "accel/v1/accel.pb.h"
#include "proto/base/status.h"

namespace accelstat {

struct Zone {
  std::string name = "UTC";
  absl::TimeZone rules = absl::UTCTimeZone();
};

// A name of the tz database in any letter case, an offset such as +05:45, or "local".
absl::StatusOr<Zone> ParseZone(const std::string& text);

// Gives the request the zone's offsets between two moments.
void AddOffsets(const Zone& zone, int64_t from_unix_s, int64_t to_unix_s,
                accel::v1::HistoryRequest& request);

}  // namespace accelstat
