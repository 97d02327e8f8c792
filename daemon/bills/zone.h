// The time zone of a bill.
#pragma once

#include <absl/time/time.h>

#include <string>

#include "proto/base/status.h"

namespace accelstat {

struct Zone {
  std::string name = "UTC";  // ParseZone takes it, on any host that has the zone.
  absl::TimeZone rules = absl::UTCTimeZone();
};

// A name of the tz database in any letter case, or an offset such as +05:45. The name is only
// looked up in the list of installed zones, so a client cannot have the daemon open a path with it.
absl::StatusOr<Zone> ParseZone(const std::string& text);

// The zone of $TZ, or else of /etc/localtime.
absl::StatusOr<Zone> LocalZone();

}  // namespace accelstat
