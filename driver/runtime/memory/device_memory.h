// The device's four pools of banked memory, and who holds what in them.
#pragma once

#include <memory>
#include <vector>

#include "accel/v1/accel.pb.h"
#include "driver/report/identity.h"
#include "driver/runtime/memory/free_list.h"
#include "proto/chips/chip.h"

namespace accelstat {

using BufferType = accel::v1::BufferType;

class DeviceMemory {
 public:
  explicit DeviceMemory(const Chip& chip = Janeiro());
  DeviceMemory& operator=(DeviceMemory&&) noexcept;
  ~DeviceMemory();

  // What the request would take over all banks, or why it is not valid.
  absl::StatusOr<uint64_t> Footprint(const accel::v1::AllocateRequest& request) const;
  // Running out is kResourceExhausted, and the message tells the cause and the largest holders.
  absl::StatusOr<accel::v1::Buffer> Allocate(const accel::v1::AllocateRequest& request,
                                             const Owner& owner);
  // An error unless a buffer of that context starts at `address`. Returns its total bytes.
  absl::StatusOr<uint64_t> Free(BufferType type, uint64_t address, uint64_t context);

  // Both are over all banks of a valid type.
  uint64_t Capacity(BufferType type) const;
  uint64_t HeldBy(BufferType type, uid_t uid) const;

  // Of a valid type: the view without its holders and blocks.
  accel::v1::MemoryView Figures(BufferType type) const;
  // All of the view but its blocks, at a cost that does not depend on their number.
  absl::StatusOr<accel::v1::MemoryView> View(BufferType type, const Viewer& viewer) const;
  // Of a valid type, by address. Callers that ask about the same state share one copy.
  std::shared_ptr<const std::vector<BlockRow>> Blocks(BufferType type) const;
  absl::Status ResetPeak(BufferType type);

 private:
  class Pool;
  std::vector<std::unique_ptr<Pool>> pools_;
};

}  // namespace accelstat
