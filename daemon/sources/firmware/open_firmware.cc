#include "daemon/config.h"
#include "daemon/sources/devices.h"
#include "daemon/sources/firmware/supervisor.h"

namespace accelstat {

absl::Status OpenFirmware(const Config& config, Devices& devices) {
  for (const std::string& path : config.device_paths) {
    devices.Add(std::make_unique<Supervisor>(devices.loop(), devices.next_options(), path));
  }
  if (!config.device_paths.empty()) return absl::OkStatus();
  Supervisor::Launch launch{config.firmware_args, &devices.scenario()};
  launch.args.insert(launch.args.end(), {"--kept-scenario-fd", devices.scenario().fd_text()});
  for (uint32_t i = 0; i < config.devices; ++i) {
    devices.Add(std::make_unique<Supervisor>(devices.loop(), devices.next_options(), "", launch));
  }
  return absl::OkStatus();
}

}  // namespace accelstat
