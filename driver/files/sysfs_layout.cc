// A device below sys/: the files of a Pixel's Edge TPU in their formats, and a hwmon chip.
#include <cstdio>

#include "driver/files/tree.h"
#include "proto/abi/link.h"
#include "proto/abi/sysfs_paths.h"

namespace accelstat {
namespace {

// Files that a phone has in our own format, under another name.
constexpr std::pair<std::string_view, std::string_view> kPhoneNames[] = {
    {"firmware/crash_count", "firmware_crash_count"},
    {"firmware/watchdog_timeout_count", "watchdog_timeout_count"},
    {"power/runtime_status", "power/runtime_status"},
};

// The first two numbers in the firmware's name for itself are taken as its version. Our link stands
// for the kernel's interface, kci; there is no other, and no change list.
std::string PhoneFirmwareVersion(const DeviceInfo& info) {
  unsigned major = 0, minor = 0;
  const size_t digit = std::min(info.version.find_first_of("0123456789"), info.version.size());
  std::sscanf(info.version.c_str() + digit, "%9u.%9u", &major, &minor);
  return fmt::format("{}.{} vii=0 kci={} cl=0\n", major, minor,
                     info.runs_jobs ? link::kVersion : 0);
}

// Each context is one client with one group. It keeps the device awake while it has work.
std::string PhoneClient(Contexts& contexts, const Context& context) {
  const bool awake = context.tenant() || contexts.jobs().OpenIn(context) > 0;
  return fmt::format("pid {0} tgid {0} group {1} wakelock {2}\n", context.owner.pid,
                     context.owner.context, awake ? 1 : 0);
}

std::string PhoneGroup(Contexts&, const Context& context) {
  return fmt::format(
      "group {0} context mbox {0} vcid {0} \nclient edgetpu-soc {1}:{1}\nmappings {2} {3}B\n",
      context.owner.context, context.owner.pid, context.buffers.size(), context.memory_bytes);
}

Attribute OfEachContext(std::string path, Contexts& contexts,
                        std::string (*text_of)(Contexts&, const Context&)) {
  const auto show_to = [&contexts, text_of](const Viewer& viewer) {
    std::string text;
    for (const auto& [id, context] : contexts.all()) {
      if (viewer.MaySee(context.owner)) text += text_of(contexts, context);
    }
    return text;
  };
  return {.path = std::move(path), .show_to = show_to};
}

Attribute WithoutAsking(std::string path, std::function<std::string()> show) {
  return {.path = std::move(path), .show = std::move(show), .freshness = Freshness::kAny};
}

// `folder` ends in a slash.
void AddFolderOf(std::string_view ours, const std::string& folder, Tree& tree, Device& device) {
  for (const Attribute& attribute : device.attributes()) {
    if (!attribute.path.starts_with(ours)) continue;
    tree.AddFile(folder + attribute.path.substr(ours.size()), device, attribute);
  }
}

void AddPhoneFiles(Tree& tree, Device& device) {
  std::string folder = PhoneFolderOf(device.index());
  if (const std::string own = device.ledger().chip().sysfs_folder.substr(1);
      device.index() == 0 && own != folder) {
    tree.AddLink(folder, own);
    folder = own;
  }
  folder += "/";
  AddFolderOf(kUsageFolder, folder, tree, device);
  for (const auto& [ours, theirs] : kPhoneNames) {
    tree.AddFile(fmt::format("{}{}", folder, theirs), device,
                 **FindAttribute(device.attributes(), ours));
  }
  tree.AddOwnFile(device, WithoutAsking(folder + "firmware_version",
                                        [&device] { return PhoneFirmwareVersion(device.info()); }));
  tree.AddOwnFile(device, WithoutAsking(folder + "firmware_type", [&device] {
                    return device.info().runs_jobs ? "custom\n" : "unknown\n";
                  }));
  if (Runtime* runtime = device.source().runtime()) {
    tree.AddOwnFile(device, OfEachContext(folder + "clients", runtime->contexts, PhoneClient));
    tree.AddOwnFile(device, OfEachContext(folder + "groups", runtime->contexts, PhoneGroup));
  }
}

void AddHwmon(Tree& tree, Device& device) {
  const std::string folder = HwmonFolderOf(device.index());
  tree.AddOwnFile(device, WithoutAsking(folder + "/name", [] { return "accelstat\n"; }));
  AddFolderOf(kSensorFolder, folder + "/", tree, device);
  tree.AddLink(folder + "/device", PlatformFolderOf(device.index()));
  tree.AddLink(fmt::format("sys/class/hwmon/hwmon{}", device.index()), folder);
}

}  // namespace

void AddSysfsLayout(Tree& tree, Device& device) {
  // A real GPU is no phone's device, and its sensors are in the real sysfs.
  if (device.ledger().chip().sysfs_folder.empty()) return;
  AddPhoneFiles(tree, device);
  if (device.sensors().any()) AddHwmon(tree, device);
}

}  // namespace accelstat
