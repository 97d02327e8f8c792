// Where a device is in the daemon's sys/ folder, which `accelctl exec` finds it by. The paths start
// at the folder above sys/.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>

namespace accelstat {

// A phone has one device, so the others get a number. This may be a link to the chip's own folder.
inline std::string PhoneFolderOf(uint32_t device) {
  return fmt::format("sys/class/edgetpu/edgetpu-soc{}/device",
                     device == 0 ? "" : fmt::format(".{}", device));
}

// Tools tell two sensor chips of one name apart by this folder's.
inline std::string PlatformFolderOf(uint32_t device) {
  return fmt::format("sys/devices/platform/accelstat.{}", device);
}

inline std::string HwmonFolderOf(uint32_t device) {
  return fmt::format("{}/hwmon/hwmon{}", PlatformFolderOf(device), device);
}

}  // namespace accelstat
