// Whose state this is. A host that gets another name, as a cloned image does, gets another id too.
// The usage before that stays with the old one, so that a fleet counts it once.
#pragma once

#include "daemon/store/sql.h"
#include "driver/report/report.h"

namespace accelstat {

struct HostNames {
  std::string name, cluster;
};

// The time in which a state had one name and id.
struct Era {
  std::string name, cluster;
  std::string uuid;                                    // Empty if it is unknown, or lost to damage.
  int64_t since_unix_s = 0, until_unix_s = INT64_MAX;  // Each is on a quarter of an hour.
  // From here to `since_unix_s`, this host's usage went under the id before. If that one lives on
  // in another copy of the state, only one of the two copies counts for that time.
  int64_t shared_unix_s = 0;
};

// The oldest first. There is always one.
absl::StatusOr<std::vector<Era>> ReadEras(Sql& sql);
const Era& EraAt(const std::vector<Era>& eras, int64_t unix_s);

absl::Status WriteHost(Sql& sql, const HostNames& host);
// Gives the state a new id, from the end of the quarter that its usage has reached.
absl::Status BeginEra(Sql& sql, const HostNames& host, int64_t shared_unix_s = INT64_MAX);

// The time that a device's first report after a start of the daemon made up for.
struct DeviceStart {
  Interval time;
  uint64_t boot_id = 0;  // Of the machine.
};
absl::Status WriteStart(Sql& sql, const DeviceStart& start);
absl::StatusOr<DeviceStart> LastStart(Sql& sql);

// A start from an older copy of a state charges a real counter's growth since that copy. If another
// state has been charged for the counter up to `reached_unix_us`, this gives the quarters of an
// hour in which that may repeat. With `boot_id`, only starts in that boot of the machine count.
absl::StatusOr<std::optional<Interval>> RepeatedTime(Sql& sql, int64_t reached_unix_us,
                                                     std::optional<uint64_t> boot_id);

std::string HostName();

}  // namespace accelstat
