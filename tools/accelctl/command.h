// What accelctl's commands share. Each has a file with one Declare function, listed in main.cc.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "accelstat/client.h"
#include "proto/base/cli/command_line.h"

namespace accelstat {

struct Globals {
  std::string socket;
  bool json = false;
  std::optional<uint32_t> device;
  std::string device_name;  // What --device gave, if that is no number.

  absl::StatusOr<Client> Connect() const { return Client::Connect(socket); }
  uint32_t device_or_first() const { return device.value_or(0); }
  // Sets `device` from `device_name`: an id, the start of a UUID, or a PCI address.
  absl::Status FindDevice(const accel::v1::DeviceList& list);
  // The one asked for, or else all.
  absl::StatusOr<std::vector<uint32_t>> DeviceOrAll(Client& client) const;
};

// Returns the exit status; an error is printed and gives 1.
using Run = std::function<absl::StatusOr<int>(const Globals&)>;

void Warn(std::string_view message);
void WarnIfStale(const accel::v1::Device& device);
int WrongUsage(std::string_view message);
void PrintJson(const google::protobuf::Message& message);

// Neither need exist yet. False if one is empty.
bool IsSameFile(const std::string& a, const std::string& b);
// Refuses standard output, and a path that would overwrite an input. An empty path passes.
absl::Status CheckOutputFile(std::string_view option, const std::string& path,
                             const std::vector<std::string>& inputs);

// A number, or a user's name. One above 2^31 may be written as the negative that tpu_usage shows.
absl::StatusOr<int32_t> ParseUid(const std::string& text);

// For options that take a time, where a bare number is seconds.
absl::StatusOr<std::chrono::nanoseconds> ParseSeconds(const std::string& text);

}  // namespace accelstat
