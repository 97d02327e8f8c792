// Where a driver departs from the kernel's common format. One that is not listed needs nothing.
#pragma once

#include <set>

#include "driver/sources/drm/drm_devices.h"
#include "driver/sources/hardware/hwmon.h"

namespace accelstat {

struct DriverQuirks {
  std::string_view driver;
  bool fdinfo_wakes = false;
  bool sleeps_with_display = false;  // Its folder in sysfs is the display controller's.
  bool lists_used_engines_only = false;
  bool approximate = false;
  bool time_wraps = false;
  bool outside_scheduler = false;  // Its work does not go through the kernel's GPU scheduler.
  // Each context has a ring of its own, so events cannot tell work from waiting for others.
  bool firmware_schedules = false;
  // The value of its `profiling` switch that turns all counters on, and the bit for time.
  uint32_t profiling = 0, profiling_time_bit = 0;
  std::string_view note;
};

DriverQuirks QuirksOf(std::string_view driver);

// The processes that have ROCm's memory on the device.
std::set<pid_t> RocmProcessesOf(const std::string& sysfs, const DrmDevice& device);

// Work that the device's meter now counts, but that has no busy time.
struct UnseenWork {
  // This may wake the device. `busy_percent` is what fdinfo shows.
  static UnseenWork Of(const std::string& sysfs, const DrmDevice& device, const HwmonFiles& sensors,
                       uint64_t busy_percent);

  Evidence seen = Evidence::kAll;
  std::string_view note;
};

}  // namespace accelstat
