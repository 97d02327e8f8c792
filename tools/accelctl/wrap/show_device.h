#pragma once

#include <cstdint>
#include <string>

#include "tools/accelctl/wrap/sysfs_overlay.h"

namespace accelstat {

// Puts the daemon's sys/ folder into /sys: one device at a phone's paths, and the sensors of all.
absl::Status ShowDevices(SysfsOverlay& overlay, const std::string& socket, uint32_t phone_device);

}  // namespace accelstat
