#include "daemon/sources/kinds.h"

#include <fmt/ranges.h>

#include "daemon/config.h"
#include "daemon/sources/devices.h"
#include "driver/sources/drm/drm.h"
#include "driver/sources/edgetpu/edgetpu.h"
#include "driver/sources/nvml/nvml.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

absl::Status OpenDrm(const Config& config, Devices& devices) {
  // Devices that are read at about the same time share a scan, but no device gets one twice.
  const Clock::duration scan_age = LeastHardwareInterval(config.device) / 2;
  devices.lookout().AddKind("drm", MakeDrmFinder(config.roots, scan_age), config.roots);
  return absl::OkStatus();
}

absl::Status OpenNvml(const Config& config, Devices& devices) {
  devices.lookout().AddKind("nvml", MakeNvmlFinder(config.roots), config.roots);
  return absl::OkStatus();
}

absl::Status OpenEdgeTpu(const Config& config, Devices& devices) {
  devices.lookout().AddKind("edgetpu", MakeEdgeTpuFinder(config.roots), config.roots);
  return absl::OkStatus();
}

absl::Status OpenAllHardware(const Config& config, Devices& devices) {
  for (const OpenSources open : {OpenNvml, OpenDrm, OpenEdgeTpu}) ACCEL_TRY(open(config, devices));
  return absl::OkStatus();
}

struct SourceKind {
  std::string_view name;
  OpenSources open;
};

constexpr SourceKind kSourceKinds[] = {
    {"simulated", OpenFirmware}, {"replay", OpenReplay},
    {"auto", OpenAllHardware},   {"drm", OpenDrm},
    {"nvml", OpenNvml},          {"edgetpu", OpenEdgeTpu},
};

std::vector<std::string_view> NamesOfKinds() {
  std::vector<std::string_view> names;
  for (const SourceKind& kind : kSourceKinds) names.push_back(kind.name);
  return names;
}

}  // namespace

absl::StatusOr<OpenSources> FindSourceKind(std::string_view name) {
  for (const SourceKind& kind : kSourceKinds) {
    if (kind.name == Lower(name)) return kind.open;
  }
  return Invalid("unknown source {}; {}", Quote(name), Suggest(name, NamesOfKinds()));
}

std::string SourceKindNames() { return fmt::format("{}", fmt::join(NamesOfKinds(), "|")); }

}  // namespace accelstat
