// A scenario: who uses the simulated device, with what, and when.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "accel/v1/accel.pb.h"
#include "firmware-sim/workload/network.h"
#include "proto/abi/fault.h"
#include "proto/abi/priority.h"

namespace accelstat {

inline constexpr size_t kMaxScenarioBytes = 16 << 20;
inline constexpr size_t kMaxTenants = 65'536;
inline constexpr uint32_t kMaxScenarioUids = 1 << 24;  // Summed over tenants.
inline constexpr size_t kMaxScenarioLayers = 1 << 20;  // Summed over distinct networks.
inline constexpr uint32_t kMaxBurst = 1024;

enum class Arrival : uint8_t { kSteady, kBursts, kPoisson };

struct Tenant {
  int32_t uid = 0;
  uint32_t uids = 1;  // Jobs go to uid, uid + 1, ... in turn.
  std::string job;
  std::shared_ptr<const Network> network;
  Arrival arrival = Arrival::kSteady;
  uint64_t every_ns = 0;  // Between arrivals; their mean gap for Poisson. At least 1 us.
  uint32_t burst = 1;     // Jobs in one arrival.
  Priority priority = Priority::kNormal;
  bool all_clusters = false;  // Each job joins all of the chip's clusters.
  uint64_t start_ns = 0;
  std::optional<uint64_t> end_ns;  // Nothing arrives at or after this time.
  std::optional<uint64_t> count;   // Arriving jobs in all.
};

struct DeviceSettings {
  std::optional<uint32_t> frequency_khz;  // Pins the clock and turns the governor off.
  std::optional<uint64_t> cache_bytes;    // In place of the chip's.
  uint32_t sustained_power_percent = 80;  // What the cooling carries away; 1 to 100.
  uint64_t suspend_after_ns = 100'000'000;
};

struct TimedFault {
  uint64_t at_ns = 0;
  Fault fault{};
  uint64_t time_ns = 0;  // Wall time, for the faults that take one; 0 is their default.
};

struct Scenario {
  std::string name;
  uint64_t seed = 1;
  std::optional<uint64_t> duration_ns;  // An end for every tenant.
  DeviceSettings device;
  std::vector<Tenant> tenants;
  accel::v1::KeptScenario for_daemon;  // The stated uses and the labels.
  std::vector<TimedFault> faults;      // By time.
  std::vector<std::string> warnings;
};

// Also for the stated uses.
void EndScenarioAt(uint64_t duration_ns, Scenario& scenario);

std::vector<std::string_view> BuiltinScenarioNames();

// Networks' files are looked up from `folder`. Errors start with `name`, the line and the column.
absl::StatusOr<Scenario> ParseScenario(std::string_view toml, std::string_view name,
                                       const std::string& folder = "",
                                       const Chip& chip = Janeiro());

// A file, or else a shipped scenario by name; "default" is what runs when none is asked for.
absl::StatusOr<Scenario> LoadScenario(const std::string& name_or_path,
                                      const Chip& chip = Janeiro());

// Like LoadScenario, but every firmware that one daemon starts gets the same scenario. If the file
// `kept` is empty, the scenario and its networks are loaded and saved to it. Otherwise they are
// read from it, even if their own files have changed or gone.
absl::StatusOr<Scenario> LoadScenarioOnce(const std::string& name_or_path, int kept,
                                          const Chip& chip = Janeiro());

}  // namespace accelstat
