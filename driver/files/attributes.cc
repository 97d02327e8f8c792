#include "driver/files/attributes.h"

namespace accelstat {
namespace {

std::string NumberLine(uint64_t value) { return fmt::format("{}\n", value); }

std::string ShowRejected(const Ledger& ledger) {
  std::string text;
  for (size_t reason = 0; reason < kRejectionCount; ++reason) {
    text += fmt::format("{} {}\n", kRejectionNames[reason], ledger.rejected(reason));
  }
  return text;
}

// A sensor that could not be read has an empty file.
template <typename Number>
std::string SensorLine(const std::optional<Number>& value) {
  return value ? fmt::format("{}\n", *value) : "";
}

// In the words of Linux's runtime power management.
std::string ShowRuntimeStatus(FirmwareStatus status) {
  if (status == FirmwareStatus::kOk) return "active\n";
  return status == FirmwareStatus::kSuspended ? "suspended\n" : "error\n";
}

}  // namespace

Attributes DeviceAttributes(Device& device) {
  Attributes all = UsageAttributes(device.ledger());
  const auto add = [&all](std::string path, Freshness freshness,
                          std::function<std::string()> show) {
    all.push_back({.path = std::move(path), .show = std::move(show), .freshness = freshness});
  };
  add("firmware/status", Freshness::kMaxAge,
      [&device] { return fmt::format("{}\n", StatusName(device.health().status)); });
  add("firmware/version", Freshness::kAny, [&device] { return device.info().version + "\n"; });
  add("firmware/sample_age_ms", Freshness::kMaxAge,
      [&device] { return NumberLine(device.health().sample_age_ms); });
  all.back().show_steady = [&device] {
    const Health health = device.health();
    return NumberLine(health.stale ? health.sample_age_ms : 0);
  };
  add("firmware/crash_count", Freshness::kMaxAge,
      [&device] { return NumberLine(device.incidents().crashes); });
  add("firmware/watchdog_timeout_count", Freshness::kMaxAge,
      [&device] { return NumberLine(device.incidents().timeouts); });
  add("firmware/gap_count", Freshness::kMaxAge,
      [&device] { return NumberLine(device.incidents().gaps); });
  add("firmware/rejected", Freshness::kMaxAge, [&device] { return ShowRejected(device.ledger()); });
  add("power/runtime_status", Freshness::kMaxAge,
      [&device] { return ShowRuntimeStatus(device.health().status); });
  const auto add_sensor = [&add](bool has_it, std::string_view name, const auto& show) {
    if (has_it) add(fmt::format("{}{}", kSensorFolder, name), Freshness::kMaxAge, show);
  };
  add_sensor(device.sensors().temperature, "temp1_input",
             [&device] { return SensorLine(device.condition().temperature_mc); });
  add_sensor(device.sensors().power, "power1_input",
             [&device] { return SensorLine(device.condition().power_uw); });
  add_sensor(device.sensors().energy, "energy1_input",
             [&device] { return NumberLine(device.ledger().energy_uj()); });
  const Attributes accounts = AccountAttributes(device);
  all.insert(all.end(), accounts.begin(), accounts.end());
  Runtime* runtime = device.source().runtime();
  if (runtime == nullptr) return all;
  for (const Attributes& more :
       {MemoryAttributes(runtime->memory), ContextAttributes(runtime->contexts)}) {
    all.insert(all.end(), more.begin(), more.end());
  }
  return all;
}

}  // namespace accelstat
