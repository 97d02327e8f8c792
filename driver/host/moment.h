#pragma once

#include <cstdint>
#include <functional>

namespace accelstat {

// The host's clocks at one time.
struct Moment {
  static Moment Now();

  // Since the boot, so it goes on across restarts of the daemon. It stops while the machine is
  // suspended, as every device does.
  uint64_t awake_ns = 0;
  uint64_t suspended_ns = 0;
  int64_t unix_us = 0;
};

// Readers are given their clock, so that a test can play hours in milliseconds.
using HostClock = std::function<Moment()>;

}  // namespace accelstat
