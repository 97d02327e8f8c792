#include "driver/files/attributes.h"

#include "driver/core/device.h"
#include "proto/base/text.h"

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

std::shared_ptr<const std::string> Attribute::Text(const Viewer& viewer) const {
  if (std::shared_ptr<const std::string> current = Current()) return current;
  return Share(show_to ? show_to(viewer) : show(), version ? version() : 0);
}

std::shared_ptr<const std::string> Attribute::Current() const {
  return version && version() == shared_version ? shared_text.lock() : nullptr;
}

std::shared_ptr<const std::string> Attribute::Share(std::string text, uint64_t its_version) const {
  std::shared_ptr<const std::string> shared = shared_text.lock();
  if (!shared || *shared != text) {
    text.shrink_to_fit();  // Its readers pay for its capacity.
    shared = std::make_shared<const std::string>(std::move(text));
  }
  shared_text = shared;
  shared_version = its_version;
  return shared;
}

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

absl::StatusOr<const Attribute*> FindAttribute(const Attributes& attributes,
                                               std::string_view name) {
  const auto short_name = [](std::string_view path) {
    return path.starts_with(kUsageFolder) ? path.substr(kUsageFolder.size()) : path;
  };
  for (const Attribute& attribute : attributes) {
    if (attribute.path == name || short_name(attribute.path) == name) return &attribute;
  }
  std::vector<std::string_view> names;
  for (const Attribute& attribute : attributes) names.push_back(short_name(attribute.path));
  return Error(absl::StatusCode::kNotFound, "no file is named {}; {}", Quote(name),
               Suggest(short_name(name), names));
}

}  // namespace accelstat
