// Who has a device, whether they use it or not.
#pragma once

#include <optional>

#include "driver/report/account.h"

namespace accelstat {

// One process's or tenant's hold within a report. Times are of the report's `simulated_ns`.
struct Hold {
  Account account;
  // 0 for a hold that the report before had too. If an end is unknown, only the busy time is taken
  // to have been held.
  std::optional<uint64_t> from_ns, until_ns;
  uint64_t memory_bytes = 0;
};

inline constexpr uint64_t kStillHeld = UINT64_MAX;

// amdgpu gives each client about 2 MiB when it is opened, and Xorg takes 4 of a GPU with no screen.
inline constexpr uint64_t kMostBytesOfMonitor = 4 << 20;

// A scheduler has given the device to a job. Times are in microseconds since 1970.
struct Allocation {
  Account account;
  int64_t from_us = 0, until_us = INT64_MAX;
};

}  // namespace accelstat
