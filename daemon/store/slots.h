// A slot is what the state knows a device by. A simulated device's is its index. A real one's comes
// from its id, so it stays the same when devices come, go or are found in another order.
#pragma once

#include <cstdint>
#include <string_view>

#include "accel/v1/state.pb.h"
#include "proto/formats/recording.h"

namespace accelstat {

inline constexpr uint32_t kRealSlotBit = 1u << 31;

inline bool IsRealSlot(uint32_t slot) { return (slot & kRealSlotBit) != 0; }

// If another device has that one, the next free slot is taken.
inline uint32_t FirstSlotOf(std::string_view id) {
  return ExtendCrc(0, AsBytes(id)) | kRealSlotBit;
}

// What bills call a device: a real one's id, which outlasts its number, or else accelN.
inline std::string DeviceName(uint32_t slot, const accel::state::Device& record) {
  if (!IsRealSlot(slot)) return fmt::format("accel{}", slot);
  return record.about().id().empty() ? "unknown" : record.about().id();
}

}  // namespace accelstat
