// NVIDIA's GPUs, through NVML.
#pragma once

#include "driver/sources/hardware/reader.h"

namespace accelstat {

std::unique_ptr<DeviceFinder> MakeNvmlFinder(const HostRoots& roots);

}  // namespace accelstat
