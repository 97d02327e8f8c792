#pragma once

#include <string>

#include "proto/base/status.h"

namespace accelstat {

inline constexpr std::string_view kFileSystemName = "accelstat";

// Removes the mount of a daemon that has died from `path`, which is absolute. Fails if it lives.
absl::Status RemoveDeadMount(const std::string& path);
// It must be an empty folder.
absl::Status CheckMountPoint(const std::string& path);

}  // namespace accelstat
