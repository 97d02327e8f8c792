// Reading a state that may be damaged.
#pragma once

#include "daemon/store/state.h"

namespace accelstat {

struct FoundState {
  State state;
  // If there is some, `state` is what could be read, and each device has a gap.
  std::string damage;
};

// It changes no file. It fails for a newer version, another program's database, or a file that the
// system does not let it read.
absl::StatusOr<FoundState> ReadOrSalvageState(const std::string& path, const StateLimits& limits);

}  // namespace accelstat
