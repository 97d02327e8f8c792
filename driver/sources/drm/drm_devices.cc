#include "driver/sources/drm/drm_devices.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "driver/host/kernel_files.h"
#include "driver/report/account.h"

namespace accelstat {
namespace {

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

// A card with connectors, but no node to submit work to. Each board's display controller has a
// driver of its own, so no list of names would do.
bool IsMereDisplay(const DrmDevice& device, const std::set<std::string>& cards_with_connectors) {
  return std::ranges::all_of(
      device.nodes, [&](const auto& node) { return cards_with_connectors.contains(node.first); });
}

// An Instinct GPU registers seven more nodes right after its own, one for each partition that it
// may come to have.
void DropSpareNodes(std::map<std::string, DrmDevice>& by_id) {
  std::map<dev_t, const DrmDevice*> by_node;
  for (const auto& [id, device] : by_id) by_node[device.nodes.rbegin()->second] = &device;
  const DrmDevice* gpu = nullptr;
  size_t partition = 0;
  for (const auto& [node, device] : by_node) {
    if (!device->id.starts_with("amdgpu_xcp")) {
      gpu = device;
      partition = 0;
    } else if (gpu == nullptr || ++partition >= PartitionsOf(*gpu)) {
      by_id.erase(std::string(device->id));
    }
  }
}

}  // namespace

size_t PartitionsOf(const DrmDevice& device) {
  static const std::map<std::string, size_t> modes = {
      {"DPX", 2}, {"TPX", 3}, {"QPX", 4}, {"CPX", 8}};
  const auto mode =
      modes.find(ReadKernelText(device.folder + "/current_compute_partition").value_or(""));
  return mode == modes.end() ? 1 : mode->second;
}

std::vector<DrmDevice> ListDrmDevices(const std::string& sysfs) {
  std::map<std::string, DrmDevice> by_id;
  std::set<std::string> cards_with_connectors;
  for (const char* kind : {"drm", "accel"}) {
    for (const std::string& name : ListFolder(fmt::format("{}/class/{}", sysfs, kind))) {
      // A connector is such as card0-HDMI-A-1.
      if (const size_t dash = name.find('-'); dash != std::string::npos) {
        cards_with_connectors.insert(name.substr(0, dash));
      }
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
  DropSpareNodes(by_id);
  std::vector<DrmDevice> devices;
  for (auto& [id, device] : by_id) {
    // NVIDIA's usage is in NVML. vgem only shares buffers, and has no driver to know it by.
    if (device.driver == "nvidia" || id == "vgem") continue;
    if (!IsMereDisplay(device, cards_with_connectors)) devices.push_back(std::move(device));
  }
  return devices;
}

}  // namespace accelstat
