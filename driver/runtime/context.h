#pragma once

#include <functional>
#include <map>
#include <memory>

#include "accel/v1/accel.pb.h"
#include "driver/report/identity.h"
#include "driver/runtime/budget.h"
#include "driver/runtime/network_payload.h"
#include "proto/base/status.h"

namespace accelstat {

// What a process, or a scenario's tenant, holds on the device.
struct Context {
  struct Network {
    accel::v1::Network info;
    NetworkPayload payload;  // Kept to load it again into new firmware.
    uint64_t jobs = 0;
    Lease lease;
  };
  struct Program {
    accel::v1::Program info;
    accel::v1::Buffer image;
    Lease lease;
  };
  struct Probes {
    // Takes a job's values, and calls back once they are written. Without a sink they go in the
    // job's result.
    using Sink =
        std::function<void(std::vector<uint64_t>, std::function<void(const absl::Status&)>)>;

    Payload payload;
    uint32_t slots = 0;
    Sink sink;
    Lease lease;
  };
  struct Buffer {
    bool own = false;  // The client allocated it itself, and may free it.
    Lease lease;
  };
  using BufferKey = std::pair<accel::v1::BufferType, uint64_t>;

  Owner owner;
  uint32_t device = 0;
  std::shared_ptr<Budget> budget;  // A tenant has none.
  Lease lease;
  std::map<BufferKey, Buffer> buffers;
  uint64_t memory_bytes = 0;
  uint64_t peak_memory_bytes = 0;
  std::map<uint64_t, Network> networks;
  std::map<uint64_t, Program> programs;
  Probes probes;
  bool of_admin = false;  // An admin opened it, perhaps for another uid.
  bool has_submitted = false;
  uint32_t tag = 0;

  bool tenant() const { return !budget; }
  // A lease to hold until the firmware has answered the commands.
  Lease Commands(uint32_t count = 1) const {
    return budget->Overdraw({.item = Item::kCommand, .device = device, .count = count});
  }
};

}  // namespace accelstat
