#include "proto/base/time.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/snapshot_text.h"

namespace accelstat {

Run DeclareStats(Options&) {
  return [](const Globals& globals) -> absl::StatusOr<int> {
    ACCEL_ASSIGN(Client client, globals.Connect());
    ACCEL_ASSIGN(const accel::v1::Snapshot snapshot, client.Snapshot(globals.device_or_first()));
    const accel::v1::Device& device = snapshot.device();
    WarnIfStale(device);
    if (globals.json) {
      PrintJson(snapshot);
    } else if (device.is_hardware_like()) {
      fmt::print("accel{}: {}, {}; {}\n\n{}", device.index(), ModelAndId(device, " "),
                 device.health().status(), BasesText(device.bases()), SnapshotText(snapshot));
    } else {
      const auto lag_ns = static_cast<double>(device.health().lag_ns());
      fmt::print("accel{}: {}, metrics v{}, {}{}\n\n{}", device.index(), device.chip(),
                 device.metrics_version(), device.health().status(),
                 lag_ns > 0 ? ", " + FormatDurationNs(lag_ns) + " behind --speed" : "",
                 SnapshotText(snapshot));
    }
    return 0;
  };
}

}  // namespace accelstat
