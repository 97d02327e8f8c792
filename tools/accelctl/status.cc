#include "proto/abi/firmware_status.h"
#include "proto/base/time.h"
#include "proto/formats/json.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/history/report_text.h"
#include "tools/accelctl/snapshot_text.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

bool AllIsWell(const accel::v1::DeviceList& list) {
  DevicesVerdict verdict;
  for (const accel::v1::Device& device : list.devices()) verdict.Add(device.health().status());
  return verdict.well() && list.store_problem().empty();
}

std::string HealthTable(const accel::v1::DeviceList& list) {
  if (list.devices().empty()) return "no device has been found\n";
  Table table("lllrrrrrl", {"device", "chip", "status", "sample age", "crashes", "timeouts", "gaps",
                            "lag", "firmware"});
  for (const accel::v1::Device& device : list.devices()) {
    const accel::v1::Health& health = device.health();
    table.Add({fmt::format("accel{}", device.index()), device.chip(), health.status(),
               fmt::format("{} ms", health.sample_age_ms()), std::to_string(health.crash_count()),
               std::to_string(health.watchdog_timeout_count()), std::to_string(health.gap_count()),
               health.lag_ns() > 0 ? FormatDurationNs(static_cast<double>(health.lag_ns())) : "-",
               device.firmware_version()});
  }
  return table.Text();
}

// With the names that nvidia-smi has for it.
std::string SourceText(const accel::v1::Device& device) {
  std::string text = Printable(device.source());
  if (device.has_nvml_index()) text += fmt::format(" index {}", device.nvml_index());
  if (device.has_pci_address()) text += " at " + Printable(device.pci_address());
  return text;
}

std::string StatusText(const accel::v1::DeviceList& list) {
  std::string text = HealthTable(list);
  for (const accel::v1::Device& device : list.devices()) {
    if (!device.is_hardware_like()) continue;
    text += fmt::format("\naccel{} is {} ({}): {}\n", device.index(),
                        Printable(device.id().empty() ? device.chip() : device.id()),
                        SourceText(device), BasesText(device.bases()));
    for (const std::string& note : device.notes()) text += fmt::format("  {}\n", Printable(note));
  }
  if (!list.searches().empty()) text += "\nstill looking:\n";
  for (const std::string& search : list.searches())
    text += fmt::format("  {}\n", Printable(search));
  for (const accel::v1::Recovery& recovery : list.recoveries()) {
    text += RecoveryText(recovery, absl::UTCTimeZone()) + "\n";
  }
  if (!list.fleet_problem().empty())
    text += fmt::format("usage waits for the fleet: {}\n", Printable(list.fleet_problem()));
  if (list.store_problem().empty()) return text;
  return text + fmt::format("state is not being saved: {}\n", Printable(list.store_problem()));
}

}  // namespace

Run DeclareStatus(Options&) {
  return [](const Globals& globals) -> absl::StatusOr<int> {
    ACCEL_ASSIGN(Client client, globals.Connect());
    ACCEL_ASSIGN(accel::v1::DeviceList list, client.Devices(globals.device_or_first()));
    if (globals.device && !list.devices().empty()) {
      const accel::v1::Device chosen = list.devices(static_cast<int>(*globals.device));
      list.clear_devices();
      list.clear_searches();
      *list.add_devices() = chosen;
    }
    fmt::print("{}", globals.json ? ToJson(list) + "\n" : StatusText(list));
    return AllIsWell(list) ? 0 : kExitFailed;
  };
}

}  // namespace accelstat
