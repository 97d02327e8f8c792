#include "tools/accelctl/command.h"

#include <pwd.h>

#include <algorithm>
#include <filesystem>

#include "proto/base/time.h"
#include "proto/formats/json.h"

namespace accelstat {

namespace {

// nvidia-smi writes a domain of eight digits, sysfs one of four, and lspci none.
bool IsAddressOf(const std::string& name, const std::string& address) {
  return name == address || "0000:" + name == address || name == "0000" + address;
}

}  // namespace

absl::Status Globals::FindDevice(const accel::v1::DeviceList& list) {
  const std::string name = Lower(device_name);
  std::vector<uint32_t> found;
  for (const accel::v1::Device& each : list.devices()) {
    const std::string id = Lower(each.id());
    if (name == fmt::format("accel{}", each.index()) || IsAddressOf(name, id)) {
      device = each.index();
      return absl::OkStatus();
    }
    if (IsAddressOf(name, each.pci_address()) ||
        (name.starts_with("gpu-") && id.starts_with(name))) {
      found.push_back(each.index());
    }
  }
  if (found.size() > 1) return Invalid("{} fits {} devices", Quote(device_name), found.size());
  if (found.empty()) {
    return Error(absl::StatusCode::kNotFound, "there is no device {}; 'accelctl status' lists them",
                 Quote(device_name));
  }
  device = found[0];
  return absl::OkStatus();
}

absl::StatusOr<std::vector<uint32_t>> Globals::DeviceOrAll(Client& client) const {
  if (device) return std::vector{*device};
  ACCEL_ASSIGN(const accel::v1::DeviceList list, client.Devices());
  if (list.devices().empty()) return std::vector{0u};  // The daemon will say what it looked for.
  std::vector<uint32_t> all;
  for (const accel::v1::Device& each : list.devices()) all.push_back(each.index());
  return all;
}

void Warn(std::string_view message) { fmt::print(stderr, "accelctl: warning: {}\n", message); }

void WarnIfStale(const accel::v1::Device& device) {
  if (!device.health().stale()) return;
  Warn(fmt::format("accel{} is {}; its totals are {} ms old", device.index(),
                   device.health().status(), device.health().sample_age_ms()));
}

int WrongUsage(std::string_view message) {
  fmt::print(stderr, "accelctl: {}\n", message);
  return kExitWrongUsage;
}

void PrintJson(const google::protobuf::Message& message) { fmt::print("{}\n", ToJson(message)); }

bool IsSameFile(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const auto whole = [&ignored](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  return fs::equivalent(a, b, ignored) || (!whole(a).empty() && whole(a) == whole(b));
}

absl::Status CheckOutputFile(std::string_view option, const std::string& path,
                             const std::vector<std::string>& inputs) {
  const auto overwritten = [&path](const std::string& input) {
    std::error_code ignored;
    return std::filesystem::equivalent(path, input, ignored);
  };
  if (path != "-" && std::ranges::none_of(inputs, overwritten)) return absl::OkStatus();
  return Invalid("{} needs a file of its own", option);
}

absl::StatusOr<int32_t> ParseUid(const std::string& text) {
  const std::optional<int64_t> number = ParseInteger<int64_t>(Trim(text));
  if (number && *number >= INT32_MIN && *number <= UINT32_MAX) return static_cast<int32_t>(*number);
  if (const passwd* user = getpwnam(text.c_str())) return static_cast<int32_t>(user->pw_uid);
  return Invalid("{} is neither a uid nor the name of a user here", Quote(text));
}

absl::StatusOr<std::chrono::nanoseconds> ParseSeconds(const std::string& text) {
  ACCEL_ASSIGN(const uint64_t ns, ParseDurationNs(text, 1'000'000'000));
  return std::chrono::nanoseconds(ns);
}

}  // namespace accelstat
