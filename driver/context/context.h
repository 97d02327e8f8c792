#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "accel/v1/accel.pb.h"
#include "driver/identity.h"
#include "proto/base/status.h"

namespace accelstat {

// What one uid may hold on one device, so that it cannot shut the others out.
struct UidLoad {
  static constexpr uint64_t kMaxContexts = 64;
  static constexpr uint64_t kMaxBuffers = 65'536;  // Those of programs and networks included.
  static constexpr uint64_t kMaxJobs = 1024;
  static constexpr uint64_t kMaxLayers = 262'144;
  static constexpr uint64_t kMaxPrograms = 1024;
  static constexpr uint64_t kMaxProbeValues = 1 << 20;  // Of the jobs that have not ended.

  uint64_t contexts = 0;
  uint64_t buffers = 0;
  uint64_t jobs = 0;
  uint64_t layers = 0;
  uint64_t programs = 0;
  uint64_t probe_values = 0;
};

inline absl::Status CheckLimit(uid_t uid, uint64_t wanted, uint64_t limit, std::string_view what) {
  if (wanted <= limit) return absl::OkStatus();
  return Error(absl::StatusCode::kResourceExhausted,
               "uid {} may have {} {} on a device; release some first", uid, limit, what);
}

// What a process, or a scenario's tenant, holds on the device.
struct Context {
  struct Network {
    accel::v1::Network info;
    std::shared_ptr<const std::string> payload;  // Kept to load it again into new firmware.
    uint64_t layers = 0;
    uint64_t jobs = 0;
  };
  struct Program {
    accel::v1::Program info;
    accel::v1::Buffer image;
  };
  struct Probes {
    // Takes a job's values, and calls back once they are safe. Without it the job's result has
    // them.
    using Sink =
        std::function<void(std::vector<uint64_t>, std::function<void(const absl::Status&)>)>;

    std::shared_ptr<const std::string> payload;
    uint32_t slots = 0;
    Sink sink;
  };
  using BufferKey = std::pair<accel::v1::BufferType, uint64_t>;

  Owner owner;
  bool tenant = false;
  std::shared_ptr<UidLoad> load;
  std::map<BufferKey, bool> buffers;  // True for those that the client allocated itself.
  uint64_t memory_bytes = 0;
  uint64_t peak_memory_bytes = 0;
  std::map<uint64_t, Network> networks;
  std::map<uint64_t, Program> programs;
  Probes probes;
  bool has_submitted = false;
};

}  // namespace accelstat
