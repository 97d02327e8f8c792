// GPUs and NPUs whose drivers give usage per client in /proc/PID/fdinfo.
#pragma once

#include "driver/sources/hardware/reader.h"

namespace accelstat {

// Devices that are read within `scan_interval` of each other share one scan of the processes.
std::unique_ptr<DeviceFinder> MakeDrmFinder(const HostRoots& roots, Clock::duration scan_interval);

}  // namespace accelstat
