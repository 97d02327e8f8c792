// The Edge TPU of a Pixel phone, from the sysfs files of Google's driver.
#pragma once

#include "driver/sources/hardware/reader.h"

namespace accelstat {

std::unique_ptr<DeviceFinder> MakeEdgeTpuFinder(const HostRoots& roots);

}  // namespace accelstat
