#include "driver/sources/drm/quirks.h"

#include <algorithm>

#include "driver/host/kernel_files.h"

namespace accelstat {
namespace {

constexpr DriverQuirks kDriverQuirks[] = {
    {.driver = "amdgpu",
     .lists_used_engines_only = true,
     .note = "ROCm compute is not counted, and its energy is unattributed: the kernel gives no "
             "time for work that goes through /dev/kfd. Vulkan, OpenGL and video are counted"},
    {.driver = "xe", .fdinfo_wakes = true, .approximate = true},
    {.driver = "msm", .sleeps_with_display = true},
    {.driver = "panfrost", .approximate = true, .profiling = 1, .profiling_time_bit = 1},
    {.driver = "panthor", .time_wraps = true, .profiling = 3, .profiling_time_bit = 2},
};

}  // namespace

DriverQuirks QuirksOf(std::string_view driver) {
  // msm is named after its display controller, as in msm_dpu.
  if (driver.starts_with("msm") || driver == "mdp4") driver = "msm";
  const auto* found = std::ranges::find(kDriverQuirks, driver, &DriverQuirks::driver);
  return found == std::end(kDriverQuirks) ? DriverQuirks() : *found;
}

std::string_view UnseenWork(const std::string& sysfs, const DrmDevice& device,
                            const HwmonFiles& sensors, bool busy) {
  if (device.driver != "amdgpu") return "";
  if (sensors.has_northbridge)
    return "its power includes the CPU's, so most energy is unattributed";
  if (PartitionsOf(device) > 1) {
    return "its power includes that of its other partitions, so most energy is unattributed";
  }
  // This gauge covers ROCm too, but it lags, so a few percent prove nothing by themselves.
  const std::optional<uint64_t> percent = ReadKernelNumber(device.folder + "/gpu_busy_percent");
  const bool has_rocm = !ListFolder(sysfs + "/class/kfd/kfd/proc").empty();
  const bool unseen = has_rocm ? percent != 0 : !busy && percent >= 10;
  return unseen ? "it may be busy now with work that fdinfo does not show" : "";
}

}  // namespace accelstat
