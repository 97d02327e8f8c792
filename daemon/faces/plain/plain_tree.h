#pragma once

#include "daemon/services.h"

namespace accelstat {

// The file tree as ordinary files in the folder `path`, for where nothing can be mounted. They are
// all there when this returns, and are brought up to date every `poll`. `services` must outlive it.
absl::StatusOr<std::unique_ptr<FileFace>> CreatePlainTree(const Services& services,
                                                          const std::string& path,
                                                          Clock::duration poll);

}  // namespace accelstat
