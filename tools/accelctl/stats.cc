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
    } else {
      fmt::print("accel{}: {}, metrics v{}, {}\n\n{}", device.index(), device.chip(),
                 device.metrics_version(), device.health().status(), SnapshotText(snapshot));
    }
    return 0;
  };
}

}  // namespace accelstat
