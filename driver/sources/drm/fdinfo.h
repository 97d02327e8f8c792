// The kernel's usage statistics for one client of a GPU or NPU, from /proc/PID/fdinfo/FD.
// See https://docs.kernel.org/gpu/drm-usage-stats.html.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/base/status.h"

namespace accelstat {

// Real texts have about 1 KiB, 8 engines and 8 regions.
inline constexpr size_t kMaxFdinfoBytes = 64 << 10;
inline constexpr size_t kMaxDrmEngines = 64;
inline constexpr size_t kMaxDrmRegions = 64;

// A figure that the driver does not give is absent.
struct DrmEngine {
  std::optional<uint64_t> busy_ns;  // Since the client was opened, as is the next.
  std::optional<uint64_t> busy_cycles;
  std::optional<uint64_t> total_cycles;  // The device's clock, and not the client's usage.
  std::optional<uint64_t> capacity;      // Engines in this group. Absent means 1.
  std::optional<uint64_t> max_hz;
  std::optional<uint64_t> current_hz;
};

// In bytes. A shared buffer counts in each of its clients.
struct DrmRegion {
  std::optional<uint64_t> total;
  std::optional<uint64_t> shared;
  std::optional<uint64_t> resident;
  std::optional<uint64_t> purgeable;
  std::optional<uint64_t> active;
};

struct Fdinfo {
  std::string driver;
  std::string pci_address;  // Empty on a SoC.
  std::optional<uint64_t> client_id;
  // Around Linux 6.5, amdgpu follows the kernel's id with one of its own.
  std::optional<uint64_t> second_client_id;
  std::string client_name;  // The client's own choice.
  std::map<std::string, DrmEngine> engines;
  std::map<std::string, DrmRegion> regions;
  // AMD's NPU counts heap buffers twice in its region's total, but once here.
  std::optional<uint64_t> allocated_bytes;
  // "line N: why", for the first few known keys whose value was left out.
  std::vector<std::string> warnings;
};

// NotFound if the text is not of a DRM client. Unknown keys are ignored.
absl::StatusOr<Fdinfo> ParseFdinfo(std::string_view text);

}  // namespace accelstat
