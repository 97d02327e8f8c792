#include "driver/host/moment.h"

#include "driver/host/kernel_files.h"
#include "proto/base/time.h"

namespace accelstat {

Moment Moment::Now() {
  const uint64_t awake_ns = ClockNs(CLOCK_MONOTONIC).value_or(0);
  return {awake_ns, ClockNs(CLOCK_BOOTTIME).value_or(awake_ns) - awake_ns, UnixUs()};
}

}  // namespace accelstat
