#include "firmware-sim/workload/scenario.h"

#include <cmath>
#include <filesystem>
#include <set>

#include "firmware-sim/workload/network_pool.h"
#include "firmware-sim/workload/stated_tenants.h"
#include "proto/base/file.h"

namespace accelstat {
namespace {

constexpr int64_t kScenarioVersion = 1;
constexpr uint64_t kMinArrivalGapNs = 1'000;
constexpr size_t kMaxScenarioTextBytes = 64 << 20;

struct ShippedScenario {
  std::string_view name;
  std::string_view toml;
};
constexpr ShippedScenario kShippedScenarios[] = {
#include "scenarios.inc"
};

std::vector<TimedFault> ReadFaults(TomlTable& top) {
  constexpr size_t kMaxFaults = 10'000;
  std::vector<TimedFault> faults;
  for (TomlTable& table : top.Tables("fault", kMaxFaults)) {
    table.AllowOnly({"at", "kind", "time"});
    table.Require("at", "\"2s\"");
    table.Require("kind", "\"crash\"");
    const absl::StatusOr<Fault> fault = ParseFault(table.String("kind").value_or(""));
    if (!fault.ok()) table.Fail("kind", Message(fault.status()));
    if (!table.ok()) break;
    if (table.Has("time") && !TakesTime(*fault))
      table.Fail("time", "is only for hang, slow and late");
    faults.push_back(
        {table.TimeNs("at", 1).value_or(0), *fault, table.TimeNs("time", 1).value_or(0)});
  }
  std::ranges::stable_sort(faults, {}, &TimedFault::at_ns);
  return faults;
}

DeviceSettings ReadDeviceSettings(TomlTable& table) {
  table.AllowOnly({"frequency_khz", "cache_bytes", "sustained_power_percent", "suspend_after"});
  DeviceSettings device;
  device.frequency_khz = table.Khz("frequency_khz");
  device.cache_bytes = table.Bytes("cache_bytes", 0, uint64_t{1} << 40);
  device.sustained_power_percent = table.Integer<uint32_t>("sustained_power_percent", 1, 100)
                                       .value_or(device.sustained_power_percent);
  device.suspend_after_ns = table.TimeNs("suspend_after").value_or(device.suspend_after_ns);
  return device;
}

void ReadTenantUids(TomlTable& table, Tenant& tenant) {
  table.Require("uid", "1000");
  const int64_t first = table.Integer<int64_t>("uid", INT32_MIN, UINT32_MAX).value_or(0);
  tenant.uid = static_cast<int32_t>(first);  // The firmware has the same 32 bits, signed.
  if (tenant.uid == INT32_MIN) {
    table.Fail("uid",
               fmt::format("{} is reserved for the time of evicted uids; choose another", first));
  }
  tenant.uids = table.Integer<uint32_t>("uids", 1, kMaxScenarioUids).value_or(1);
  // A range must not cross the reserved uid, where the firmware's sum overflows, or wrap to 0.
  const int64_t highest = first > INT32_MAX ? int64_t{UINT32_MAX} : INT32_MAX;
  if (const int64_t last = first + tenant.uids - 1; last > highest) {
    table.Fail("uids", fmt::format("the last uid would be {}, above {}", last, highest));
  }
}

void ReadTenantArrivals(TomlTable& table, Tenant& tenant) {
  tenant.arrival =
      static_cast<Arrival>(table.Choice("arrival", {"steady", "bursts", "poisson"}).value_or(0));
  if (tenant.arrival == Arrival::kBursts) {
    table.Require("burst", "8");
  } else if (table.Has("burst")) {
    table.Fail("burst", "only goes with arrival = \"bursts\"");
  }
  tenant.burst = table.Integer<uint32_t>("burst", 1, kMaxBurst).value_or(1);
  tenant.count = table.Integer<uint64_t>("count", 1, INT64_MAX);

  if (const std::optional<double> rate = table.Real("rate", 1e-6, 1e9 / kMinArrivalGapNs)) {
    if (table.Has("every")) table.Fail("rate", "give either rate or every, not both");
    tenant.every_ns = static_cast<uint64_t>(std::llround(1e9 / *rate));
  } else {
    const bool one_arrival = tenant.count && *tenant.count <= tenant.burst;
    if (!one_arrival) table.Require("every", "\"10ms\", or rate = 100");
    tenant.every_ns = table.TimeNs("every", kMinArrivalGapNs).value_or(kMinArrivalGapNs);
  }

  tenant.start_ns = table.TimeNs("start").value_or(0);
  tenant.end_ns = table.TimeNs("end");
  if (tenant.end_ns && *tenant.end_ns <= tenant.start_ns) {
    table.Fail("end", "must be later than start; both count from the scenario's beginning");
  }
}

NetworkOptions ReadNetworkOptions(TomlTable& table) {
  NetworkOptions options;
  options.input_bytes = table.Bytes("input_bytes", 1, kMaxNetworkMacs).value_or(0);
  options.output_bytes = table.Bytes("output_bytes", 1, kMaxNetworkMacs).value_or(0);
  std::optional<TomlTable> dims = table.Table("dims");
  if (!dims) return options;
  const std::vector<std::string_view> names = dims->Keys();
  if (names.size() > kMaxDims) {
    table.Fail("dims", fmt::format("more than the limit of {} names", kMaxDims));
    return options;
  }
  for (const std::string_view name : names) {
    options.dims.emplace(name, dims->Integer<int64_t>(name, 0, kMaxDim).value_or(1));
  }
  return options;
}

Tenant ReadTenant(TomlTable& table, NetworkPool& networks, Scenario& scenario) {
  table.AllowOnly({"uid", "uids", "job", "account", "name", "busy", "network", "arrival", "every",
                   "rate", "burst", "priority", "clusters", "start", "end", "count", "dims",
                   "input_bytes", "output_bytes"});
  Tenant tenant;
  ReadTenantUids(table, tenant);
  tenant.job = ReadTenantJob(table, scenario.for_daemon);
  table.Require("network", "\"mobilenet\"");
  if (const std::optional<std::string> name = table.String("network")) {
    const auto network = networks.Get(*name, ReadNetworkOptions(table), scenario.warnings);
    if (!network.ok()) table.Fail("network", Message(network.status()));
    tenant.network = network.value_or(nullptr);
  }
  ReadTenantArrivals(table, tenant);
  if (const std::optional<std::string> word = table.Word("priority")) {
    const absl::StatusOr<Priority> priority = ParsePriority(*word);
    if (!priority.ok()) table.Fail("priority", Message(priority.status()));
    tenant.priority = priority.value_or(tenant.priority);
  }
  tenant.all_clusters = table.Choice("clusters", {"1", "all"}) == 1;
  return tenant;
}

size_t TextBytes(const Network& network) {
  size_t bytes = 0;
  for (const Layer& layer : network.layers) bytes += layer.name.size();
  for (const std::string& warning : network.warnings) bytes += warning.size();
  return bytes;
}

void ReadTenants(TomlTable& top, NetworkPool& networks, Scenario& scenario) {
  uint64_t uids = 0;
  size_t text_bytes = 0;
  std::set<const Network*> counted = {nullptr};
  for (TomlTable& table : top.Tables("tenant", kMaxTenants)) {
    if (!top.ok()) return;
    if (table.Has("busy")) {
      if (table.Has("network")) table.Fail("busy", "give either busy or network, not both");
      table.AllowOnly({"uid", "job", "account", "name", "busy", "memory", "device", "start", "end",
                       "length", "every", "count"});
      Tenant owner;
      ReadTenantUids(table, owner);
      ReadStatedTenant(table, owner.uid, scenario);
      continue;
    }
    const Tenant& tenant = scenario.tenants.emplace_back(ReadTenant(table, networks, scenario));
    if (counted.insert(tenant.network.get()).second) text_bytes += TextBytes(*tenant.network);
    if (text_bytes > kMaxScenarioTextBytes) {
      table.Fail(
          "network",
          fmt::format(
              "the networks' layer names and warnings take more than the limit of {} bytes in all",
              kMaxScenarioTextBytes));
    }
    uids += tenant.uids;
    if (uids > kMaxScenarioUids) {
      table.Fail("uids", fmt::format("more than the limit of {} in all", kMaxScenarioUids));
    }
    if (scenario.duration_ns && tenant.start_ns >= *scenario.duration_ns) {
      scenario.warnings.push_back(table.Place("start") +
                                  ": start: not within the duration, so this tenant never runs");
    }
  }
}

}  // namespace

absl::StatusOr<Scenario> ParseScenarioWith(std::string_view toml, std::string_view name,
                                           NetworkPool& networks) {
  if (toml.size() > kMaxScenarioBytes) {
    return Invalid("{}: larger than the limit of {} bytes", Printable(name), kMaxScenarioBytes);
  }
  ACCEL_ASSIGN(const toml::table root, ParseToml(toml, name, 2 * kMaxTenants));
  absl::Status status;
  TomlTable top(root, name, status);
  // First, since a newer version explains any unknown key.
  if (top.Integer<int64_t>("version", 1, INT32_MAX) > kScenarioVersion) {
    top.Fail("version",
             fmt::format("this release reads version {}; use a newer accelstat", kScenarioVersion));
  }
  top.AllowOnly({"version", "seed", "duration", "device", "tenant", "fault"});

  Scenario scenario{.name = std::string(name)};
  scenario.seed = top.Integer<uint64_t>("seed", 0, INT64_MAX).value_or(scenario.seed);
  scenario.duration_ns = top.TimeNs("duration", 1);
  if (std::optional<TomlTable> device = top.Table("device")) {
    scenario.device = ReadDeviceSettings(*device);
  }
  ReadTenants(top, networks, scenario);
  scenario.faults = ReadFaults(top);
  ACCEL_TRY(status);
  if (scenario.duration_ns) EndScenarioAt(*scenario.duration_ns, scenario);
  scenario.for_daemon.set_name(scenario.name);
  if (scenario.tenants.empty() && scenario.for_daemon.stated().empty()) {
    scenario.warnings.push_back(Printable(name) + ": no [[tenant]] section, so no job arrives");
  }
  return scenario;
}

absl::StatusOr<Scenario> ParseScenario(std::string_view toml, std::string_view name,
                                       const std::string& folder, const Chip& chip) {
  NetworkPool networks(folder, chip);
  return ParseScenarioWith(toml, name, networks);
}

std::vector<std::string_view> BuiltinScenarioNames() {
  std::vector<std::string_view> names;
  for (const ShippedScenario& shipped : kShippedScenarios) names.push_back(shipped.name);
  return names;
}

absl::StatusOr<Scenario> LoadScenario(const std::string& name_or_path, const Chip& chip) {
  ACCEL_ASSIGN(const ScenarioText text, FindScenario(name_or_path));
  return ParseScenario(text.toml, text.name, text.folder, chip);
}

absl::StatusOr<ScenarioText> FindScenario(const std::string& name_or_path) {
  const std::filesystem::path path(name_or_path);
  const absl::StatusOr<std::string> bytes = ReadFile(name_or_path, kMaxScenarioBytes);
  if (bytes.ok()) return ScenarioText{*bytes, name_or_path, path.parent_path()};

  // A folder that happens to be called "default" does not hide the scenario; an unreadable file
  // does, since its owner meant it to be used.
  std::error_code ignored;
  if (path.has_parent_path() || std::filesystem::is_regular_file(path, ignored)) {
    return bytes.status();
  }
  for (const ShippedScenario& shipped : kShippedScenarios) {
    if (BuiltinKey(shipped.name) == BuiltinKey(name_or_path)) {
      return ScenarioText{std::string(shipped.toml), std::string(shipped.name)};
    }
  }
  if (!absl::IsNotFound(bytes.status())) return bytes.status();
  return Error(absl::StatusCode::kNotFound, "no file or shipped scenario is named {}; {}",
               Quote(name_or_path), Suggest(path.stem().string(), BuiltinScenarioNames()));
}

}  // namespace accelstat
