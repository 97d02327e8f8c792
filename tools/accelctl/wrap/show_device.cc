#include "tools/accelctl/wrap/show_device.h"

#include "accelstat/client.h"
#include "proto/abi/sysfs_paths.h"
#include "proto/base/text.h"
#include "proto/chips/chip.h"

namespace accelstat {
namespace {

using Path = SysfsOverlay::Path;

absl::Status ShowPhoneFolder(SysfsOverlay& overlay, const Path& files,
                             const accel::v1::Device& device) {
  ACCEL_ASSIGN(const Chip* chip,
               ChipFromStored(device.has_chip_file() ? device.chip_file() : device.chip()));
  if (chip->sysfs_folder.empty()) return absl::OkStatus();  // A real GPU has no such files.
  const Path source = files / PhoneFolderOf(device.index());
  if (access(source.c_str(), R_OK | X_OK) != 0) {
    return Error(absl::StatusCode::kUnavailable,
                 "{}: {}. exec needs to read the daemon's files: run as its user and in its "
                 "container, or use --replay or --scenario",
                 Printable(source.native()), std::strerror(errno));
  }
  const Path of_class = kDeviceFolderOfClass, folder = chip->sysfs_folder;
  ACCEL_TRY(overlay.AddFolder(of_class.parent_path()));
  ACCEL_TRY(overlay.ShowFolder(source, folder));
  if (folder == of_class) return absl::OkStatus();
  return SysfsOverlay::AddLink(folder.lexically_relative(of_class.parent_path()), of_class);
}

// The machine's own sensors keep their numbers, and ours get the first that are free.
absl::Status ShowSensors(SysfsOverlay& overlay, const Path& files,
                         const accel::v1::DeviceList& list) {
  const Path hwmon = "/sys/class/hwmon";
  const auto link_of = [&hwmon](int number) { return hwmon / fmt::format("hwmon{}", number); };
  for (const accel::v1::Device& device : list.devices()) {
    if (!device.has_sensors() || !device.id().empty()) continue;  // A real one has its own.
    const Path folder = PlatformFolderOf(device.index());
    ACCEL_TRY(overlay.ShowFolder(files / folder, "/" / folder));
    ACCEL_TRY(overlay.MakeWritable(hwmon));
    const Path target = ("/" / Path(HwmonFolderOf(device.index()))).lexically_relative(hwmon);
    int number = 0;
    std::error_code absent;
    // Under another exec the link may be there already.
    while (std::filesystem::read_symlink(link_of(number), absent) != target && !absent) ++number;
    if (absent) ACCEL_TRY(SysfsOverlay::AddLink(target, link_of(number)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ShowDevices(SysfsOverlay& overlay, const std::string& socket, uint32_t phone_device) {
  ACCEL_ASSIGN(Client client, Client::Connect(socket));
  ACCEL_ASSIGN(const accel::v1::DeviceList list, client.Devices(phone_device));
  if (list.mount().empty()) {
    return absl::FailedPreconditionError(
        "acceld serves no files; start it without --no-mount, or use --replay or --scenario");
  }
  for (const accel::v1::Device& device : list.devices()) {
    if (device.index() == phone_device) ACCEL_TRY(ShowPhoneFolder(overlay, list.mount(), device));
  }
  ACCEL_TRY(ShowSensors(overlay, list.mount(), list));
  return overlay.Finish();
}

}  // namespace accelstat
