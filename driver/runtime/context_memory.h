#pragma once

#include "driver/runtime/context.h"
#include "driver/runtime/memory/device_memory.h"
#include "proto/abi/job.h"

namespace accelstat {

// For each uid on each device. 0 means no limit. With neither, a user who is not an admin may hold
// half of what the others have left of each pool.
struct MemoryQuota {
  uint64_t bytes = 0;    // Over all pools.
  uint32_t percent = 0;  // Of each pool.
};

// Allocates device memory for contexts, within each uid's quota. `memory` must outlive it.
class ContextMemory {
 public:
  ContextMemory(DeviceMemory& memory, MemoryQuota quota) : memory_(memory), quota_(quota) {}

  // A client's own buffers, which it may free by address.
  absl::StatusOr<accel::v1::Buffer> Allocate(Context& context,
                                             const accel::v1::AllocateRequest& request);
  absl::Status Free(Context& context, BufferType type, uint64_t address);

  // Allocates both the weights and the activations, or neither.
  absl::StatusOr<accel::v1::Network> AllocateNetwork(Context& context, NetworkBytes bytes);
  absl::StatusOr<accel::v1::Buffer> AllocateImage(Context& context, uint64_t bytes);
  void Release(Context& context, const accel::v1::Buffer& buffer);
  void ReleaseAll(Context& context);

 private:
  absl::StatusOr<accel::v1::Buffer> Take(Context& context,
                                         const accel::v1::AllocateRequest& request, bool own);
  absl::Status CheckQuota(const Context& context, const accel::v1::AllocateRequest& request) const;
  absl::Status Give(Context& context, Context::BufferKey key);

  DeviceMemory& memory_;
  MemoryQuota quota_;
};

}  // namespace accelstat
