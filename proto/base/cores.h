#pragma once

#include <sched.h>

#include <cstddef>

namespace accelstat {

// Those that this process may run on.
inline size_t UsableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return 1;
  return static_cast<size_t>(CPU_COUNT(&cores));
}

}  // namespace accelstat
