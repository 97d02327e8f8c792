#include "driver/sources/drm/quirks.h"

#include <sys/sysmacros.h>

#include <algorithm>

#include "driver/host/kernel_files.h"

namespace accelstat {
namespace {

constexpr DriverQuirks kDriverQuirks[] = {
    {.driver = "amdgpu",
     .lists_used_engines_only = true,
     .note = "ROCm compute is not counted, and its energy is unattributed: the kernel gives no "
             "time for work that goes through /dev/kfd. Vulkan, OpenGL and video are counted"},
    {.driver = "i915", .outside_scheduler = true},
    {.driver = "intel_vpu", .outside_scheduler = true},
    {.driver = "habanalabs", .outside_scheduler = true},
    {.driver = "qaic", .outside_scheduler = true},
    {.driver = "xe", .fdinfo_wakes = true, .approximate = true, .firmware_schedules = true},
    {.driver = "amdxdna", .firmware_schedules = true},
    {.driver = "nouveau", .firmware_schedules = true},
    {.driver = "powervr", .firmware_schedules = true},
    {.driver = "msm", .sleeps_with_display = true},
    {.driver = "panfrost", .approximate = true, .profiling = 1, .profiling_time_bit = 1},
    {.driver = "panthor",
     .time_wraps = true,
     .firmware_schedules = true,
     .profiling = 3,
     .profiling_time_bit = 2},
};

}  // namespace

// ROCm's driver knows a GPU by an id of its own. If that cannot be found, any process counts.
std::set<pid_t> RocmProcessesOf(const std::string& sysfs, const DrmDevice& device) {
  const std::string kfd = sysfs + "/class/kfd/kfd/";
  std::set<pid_t> pids;
  if (device.driver != "amdgpu") return pids;
  for (const std::string& name : ListFolder(kfd + "proc"))
    pids.insert(ParseInteger<pid_t>(name).value_or(0));
  if (pids.empty()) return pids;
  const std::string key =
      fmt::format("\ndrm_render_minor {}\n", minor(device.nodes.rbegin()->second));
  for (const std::string& node : ListFolder(kfd + "topology/nodes")) {
    const std::string folder = fmt::format("{}topology/nodes/{}/", kfd, node);
    const std::string lines =
        fmt::format("\n{}\n", ReadKernelText(folder + "properties").value_or(""));
    if (lines.find(key) == std::string::npos) continue;
    const std::string id = ReadKernelText(folder + "gpu_id").value_or("");
    std::erase_if(pids, [&](pid_t pid) {
      return ReadKernelNumber(fmt::format("{}proc/{}/vram_{}", kfd, pid, id)).value_or(0) == 0;
    });
  }
  return pids;
}

DriverQuirks QuirksOf(std::string_view driver) {
  // msm is named after its display controller, as in msm_dpu.
  if (driver.starts_with("msm") || driver == "mdp4") driver = "msm";
  const auto* found = std::ranges::find(kDriverQuirks, driver, &DriverQuirks::driver);
  return found == std::end(kDriverQuirks) ? DriverQuirks() : *found;
}

UnseenWork UnseenWork::Of(const std::string& sysfs, const DrmDevice& device,
                          const HwmonFiles& sensors, uint64_t busy_percent) {
  if (device.driver != "amdgpu") return {};
  if (sensors.has_northbridge) {
    return {Evidence::kNothing, "all energy is unattributed: its power includes the CPU's"};
  }
  if (PartitionsOf(device) > 1) {
    return {Evidence::kNothing, "all energy is unattributed: its power includes its partitions'"};
  }
  // This gauge covers ROCm too, but it is of another moment, so a few percent prove nothing.
  const std::optional<uint64_t> percent = ReadKernelNumber(device.folder + "/gpu_busy_percent");
  const bool has_rocm = !RocmProcessesOf(sysfs, device).empty();
  const bool unseen =
      percent ? *percent >= busy_percent + 10 && (has_rocm || busy_percent == 0) : has_rocm;
  if (!unseen) return {};
  return {Evidence::kSome, "it may be busy now with work that fdinfo does not show"};
}

}  // namespace accelstat
