#include <sys/stat.h>
#include <unistd.h>

#include <bit>

#include "accel/v1/accel.pb.h"
#include "firmware-sim/workload/network_pool.h"
#include "firmware-sim/workload/placement.h"
#include "firmware-sim/workload/scenario.h"

namespace accelstat {
namespace {

constexpr uint32_t kKeptVersion = 1;

absl::StatusOr<Scenario> LoadAndKeep(const std::string& name_or_path, const Chip& chip, int fd) {
  ACCEL_ASSIGN(ScenarioText text, FindScenario(name_or_path));
  NetworkPool pool(text.folder, chip);
  ACCEL_ASSIGN(Scenario scenario, ParseScenarioWith(text.toml, text.name, pool));
  accel::v1::KeptScenario kept = scenario.for_daemon;
  kept.set_version(kKeptVersion);
  kept.set_needs_firmware(!scenario.tenants.empty() || !scenario.faults.empty());
  if (std::ranges::any_of(scenario.tenants, [](const Tenant& one) { return !one.job.empty(); })) {
    for (const Tenant& tenant : scenario.tenants) kept.add_tenant_jobs(tenant.job);
  }
  kept.set_toml(std::move(text.toml));
  std::map<const Network*, accel::v1::KeptScenario::Network*> copies;
  for (const auto& [name, network] : pool.by_name()) {
    auto*& copy = copies[network.get()];
    if (copy == nullptr) {
      copy = kept.add_networks();
      for (const Layer& placed : network->layers) {
        const Layer layer = AsSent(placed);
        for (const uint64_t size : {layer.m, layer.n, layer.k, layer.input_elements}) {
          copy->add_sizes(size);
        }
        for (const uint64_t detail : {layer.repeats, layer.weight_sets, layer.output_depth}) {
          copy->add_details(detail);
        }
        copy->add_placements(std::bit_cast<uint32_t>(layer.placement));
      }
      copy->set_leaving_bytes(network->layers.back().leaving_bytes);
      copy->set_input_bytes(network->input_bytes);
      copy->set_output_bytes(network->output_bytes);
    }
    copy->add_names(name);
  }
  if (!kept.SerializeToFileDescriptor(fd)) return SystemError("cannot keep the scenario");
  return scenario;
}

absl::StatusOr<Scenario> LoadKept(int fd, size_t size) {
  // With pread, since the firmware of several devices shares the descriptor.
  std::string bytes(size, '\0');
  accel::v1::KeptScenario kept;
  if (pread(fd, bytes.data(), size, 0) != std::ssize(bytes) || !kept.ParseFromString(bytes) ||
      kept.version() != kKeptVersion) {
    return Invalid("the kept scenario is not of version {}; restart the daemon", kKeptVersion);
  }
  NetworkPool pool(std::nullopt);
  for (const accel::v1::KeptScenario::Network& copy : kept.networks()) {
    const auto network = std::make_shared<Network>();
    const auto& sizes = copy.sizes();
    for (int i = 0; i + 4 <= sizes.size(); i += 4) {
      network->layers.push_back(
          {.m = sizes[i], .n = sizes[i + 1], .k = sizes[i + 2], .input_elements = sizes[i + 3]});
    }
    const auto& details = copy.details();
    for (int i = 0; Layer & layer : network->layers) {
      if (i + 3 > details.size()) break;
      layer.repeats = details[i++];
      layer.weight_sets = details[i++];
      layer.output_depth = details[i++];
    }
    for (int i = 0; Layer & layer : network->layers) {
      if (i == copy.placements_size()) break;
      layer.placement = std::bit_cast<Placement>(copy.placements(i++));
      if (i == copy.placements_size()) layer.leaving_bytes = copy.leaving_bytes();
    }
    network->input_bytes = copy.input_bytes();
    network->output_bytes = copy.output_bytes();
    for (const std::string& name : copy.names()) pool.Add(name, network);
  }
  ACCEL_ASSIGN(Scenario scenario, ParseScenarioWith(kept.toml(), kept.name(), pool));
  scenario.warnings.clear();  // They were given the first time.
  return scenario;
}

}  // namespace

absl::StatusOr<Scenario> LoadScenarioOnce(const std::string& name_or_path, int kept,
                                          const Chip& chip) {
  struct stat file {};
  if (fstat(kept, &file) != 0) return SystemError("--kept-scenario-fd {}", kept);
  if (file.st_size == 0) return LoadAndKeep(name_or_path, chip, kept);
  return LoadKept(kept, static_cast<size_t>(file.st_size));
}

}  // namespace accelstat
