// The tables, functions and roles on a fleet's server. Each file in migrations/ is one version.
#pragma once

#include "daemon/fleet/postgres.h"

namespace accelstat {

// Makes what is missing, and brings an older schema up to date. Returns the version that it found.
absl::StatusOr<int64_t> InitFleet(Postgres& server);
int64_t FleetVersion();

// A connection whose queries all see the server as it is now. It checks the schema's version.
absl::StatusOr<std::unique_ptr<Postgres>> ReadFleet(const std::string& url);

}  // namespace accelstat
