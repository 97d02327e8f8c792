#include "driver/sources/drm/drm_devices.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <filesystem>

#include "driver/core/account.h"
#include "driver/host/kernel_files.h"

namespace accelstat {
namespace {

// They only drive a display, except the last, whose usage is in NVML.
constexpr std::string_view kDriversWithoutUsage[] = {
    "ast",   "bochs-drm",          "cirrus", "cirrus-qemu", "evdi",    "hyperv_drm", "mgag200",
    "qxl",   "simple-framebuffer", "udl",    "vboxvideo",   "vc4-drm", "vgem",       "vkms",
    "nvidia"};

// Not a connector, such as card0-HDMI-A-1.
bool IsNodeName(std::string_view name) {
  for (const std::string_view kind : {"card", "renderD", "accel"}) {
    if (name.starts_with(kind)) return ParseInteger<uint32_t>(name.substr(kind.size())).has_value();
  }
  return false;
}

std::optional<dev_t> NodeNumber(const std::string& folder) {
  const std::string text = ReadKernelText(folder + "/dev").value_or("");
  const std::vector<std::string_view> parts = Split(text, ':');
  if (parts.size() != 2) return std::nullopt;
  const auto major = ParseInteger<uint32_t>(parts[0]), minor = ParseInteger<uint32_t>(parts[1]);
  return major && minor ? std::optional(makedev(*major, *minor)) : std::nullopt;
}

std::string DriverOf(const std::string& folder) {
  std::error_code error;
  const std::string link = std::filesystem::read_symlink(folder + "/driver", error);
  if (!error) return LastComponent(link);
  const std::string uevent = ReadKernelText(folder + "/uevent").value_or("");
  for (const std::string_view line : Split(uevent, '\n')) {
    if (line.starts_with("DRIVER=")) return std::string(line.substr(line.find('=') + 1));
  }
  return "unknown";
}

}  // namespace

std::vector<DrmDevice> ListDrmDevices(const std::string& sysfs) {
  std::map<std::string, DrmDevice> by_id;
  for (const char* kind : {"drm", "accel"}) {
    for (const std::string& name : ListFolder(fmt::format("{}/class/{}", sysfs, kind))) {
      if (!IsNodeName(name)) continue;
      const std::string node = fmt::format("{}/class/{}/{}", sysfs, kind, name);
      const std::string folder = ResolvedPath(node + "/device");
      const std::optional<dev_t> number = NodeNumber(node);
      if (folder.empty() || !number) continue;
      const std::string id = PrintableWithin(LastComponent(folder), kMaxJobBytes);
      const auto [entry, added] = by_id.try_emplace(id);
      if (added) entry->second = {id, folder, DriverOf(folder)};
      entry->second.nodes[name] = *number;
    }
  }
  std::vector<DrmDevice> devices;
  for (auto& [id, device] : by_id) {
    if (std::ranges::count(kDriversWithoutUsage, device.driver) == 0) {
      devices.push_back(std::move(device));
    }
  }
  return devices;
}

}  // namespace accelstat
