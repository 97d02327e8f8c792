// The folder of a private daemon. The daemon makes it and removes it, so a kill at any moment
// leaves nothing.
#pragma once

#include <filesystem>

#include "proto/base/status.h"

namespace accelstat {

inline constexpr char kSocketName[] = "accel.sock";

absl::StatusOr<std::filesystem::path> UnusedFolder();
// Other users can read the folder's name in /proc a moment before the daemon makes it.
absl::Status CheckOwnFolder(const std::filesystem::path& folder);

// This process's $LD_LIBRARY_PATH, with `first` in front.
std::string LibraryPathWith(const std::string& first);

}  // namespace accelstat
