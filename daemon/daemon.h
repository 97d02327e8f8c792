#pragma once

#include "daemon/config.h"

namespace accelstat {

// Serves until SIGINT, SIGTERM or SIGHUP, and leaves nothing behind.
absl::Status RunDaemon(Config config);

}  // namespace accelstat
