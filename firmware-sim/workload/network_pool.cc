#include "firmware-sim/workload/network_pool.h"

#include <sys/stat.h>

#include <filesystem>

#include "firmware-sim/workload/network.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

// No path has a NUL, so this cannot be taken for part of one.
std::string OptionsKey(const NetworkOptions& options) {
  if (options.dims.empty() && options.input_bytes == 0 && options.output_bytes == 0) return "";
  std::string key = fmt::format("{}{} {}", '\0', options.input_bytes, options.output_bytes);
  for (const auto& [name, value] : options.dims)
    key += fmt::format(" {}:{}={}", name.size(), name, value);
  return key;
}

}  // namespace

// A key that is the same for every spelling of a name or path. Empty if loading will fail.
absl::StatusOr<std::string> NetworkPool::Identify(const std::string& name) const {
  if (IsBuiltinNetwork(name)) return BuiltinKey(name);
  if (!folder_) return "";
  const std::filesystem::path path = std::filesystem::path(*folder_) / name;
  struct stat file {};
  const bool exists = stat(path.c_str(), &file) == 0;
  // A pipe or standard input could keep the firmware waiting for ever.
  if (name == "-" || (exists && !S_ISREG(file.st_mode))) {
    return Invalid("{} is not a regular file", Quote(name));
  }
  return exists ? fmt::format("{}:{}", file.st_dev, file.st_ino) : "";
}

absl::StatusOr<std::shared_ptr<const Network>> NetworkPool::Get(
    const std::string& name, NetworkOptions options, std::vector<std::string>& warnings) {
  const std::string suffix = OptionsKey(options), key = name + suffix;
  if (const auto found = by_name_.find(key); found != by_name_.end()) return found->second;
  ACCEL_ASSIGN(const std::string identity, Identify(name));
  if (const auto found = loaded_.find(identity + suffix); found != loaded_.end()) {
    return by_name_[key] = found->second;
  }
  if (!folder_) ACCEL_TRY(BuiltinNetwork(name).status());
  options.chip = &chip_;
  ACCEL_ASSIGN(Network network, LoadNetwork(name, folder_.value_or(""), options));
  layers_ += network.layers.size();
  if (layers_ > kMaxScenarioLayers) {
    return Invalid("the scenario's networks have more than the limit of {} layers in all",
                   kMaxScenarioLayers);
  }
  warnings.insert(warnings.end(), network.warnings.begin(), network.warnings.end());
  auto shared = std::make_shared<const Network>(std::move(network));
  if (!identity.empty()) loaded_[identity + suffix] = shared;
  return by_name_[key] = shared;
}

}  // namespace accelstat
