// The GPUs and NPUs in sysfs. Listing them wakes none.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

namespace accelstat {

inline constexpr uint32_t kDrmMajor = 226, kAccelMajor = 261;  // Of /dev/dri and /dev/accel.

struct DrmDevice {
  std::string id;  // The name of its folder, such as a PCI address. Node numbers are not stable.
  std::string folder;  // With its links followed.
  std::string driver;
  std::map<std::string, dev_t> nodes;  // Such as card0 and renderD128.
};

// Into how many parts an AMD Instinct GPU is split, at most. 1 for any other device.
size_t PartitionsOf(const DrmDevice& device);

// By id. Mere displays, NVIDIA's GPUs and the nodes of unused partitions are left out.
std::vector<DrmDevice> ListDrmDevices(const std::string& sysfs);

}  // namespace accelstat
