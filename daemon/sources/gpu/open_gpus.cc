#include "daemon/config.h"
#include "daemon/sources/devices.h"
#include "daemon/sources/gpu/virtual_gpu.h"
#include "proto/base/file.h"

namespace accelstat {
namespace {

// The firmware's program is the one reader of scenarios. It prints its own errors.
absl::Status LoadStatedScenario(const std::string& name, KeptScenarioFile& kept) {
  ACCEL_ASSIGN(const auto loader, FirmwareProcess::Start({"--load-only", "--scenario", name,
                                                          "--kept-scenario-fd", kept.fd_text()}));
  ACCEL_TRY(ReadToEnd(loader->socket(), 1).status());
  if (kept.Read() == nullptr) return Invalid("the scenario could not be loaded");
  if (!kept.Read()->needs_firmware()) return absl::OkStatus();
  return Invalid(
      "{}: a virtual GPU runs no network and takes no [[fault]]; give each tenant 'busy', as the "
      "scenario lab-month does",
      Printable(name));
}

}  // namespace

absl::Status OpenGpus(const Config& config, Devices& devices) {
  KeptScenarioFile& kept = devices.scenario();
  if (!config.scenario.empty()) ACCEL_TRY(LoadStatedScenario(config.scenario, kept));
  const auto host = std::make_shared<GpuHost>(
      GpuHost{*config.gpu, config.speed.value_or(1), [&config] { return config.gpu_folder(); }});
  for (uint32_t index = 0; index < config.devices; ++index) {
    auto gpu = std::make_unique<VirtualGpu>(devices.next_options(), host);
    if (kept.Read() != nullptr) ACCEL_TRY(gpu->uses()->AddAll(*kept.Read(), index));
    devices.Add(std::move(gpu));
  }
  return absl::OkStatus();
}

}  // namespace accelstat
