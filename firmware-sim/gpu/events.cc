// NVML's events. Only Xids happen.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>

#include "firmware-sim/gpu/layouts.h"
#include "firmware-sim/gpu/pages.h"

namespace accelstat::gpu {

struct EventSet {
  std::mutex mutex;
  std::map<Gpu*, uint32_t> told;  // How many of each GPU's Xids it has passed.
};

namespace {

constexpr uint64_t kXidEvent = 8;
constexpr useconds_t kLookUs = 2000;

int TakeEvent(EventSet& set, Event& event) {
  const std::lock_guard lock(set.mutex);
  for (auto& [gpu, told] : set.told) {
    State state;
    if (const int code = Peek(gpu, state); code != kSuccess) return code;
    told =
        std::clamp(told, state.xid_count - std::min(state.xid_count, kKeptXids), state.xid_count);
    if (told == state.xid_count) continue;
    event = {gpu, kXidEvent, state.xids[told++ % kKeptXids], UINT32_MAX, UINT32_MAX};
    return kSuccess;
  }
  return kTimeout;
}

int WaitForEvent(EventSet* set, Event* out, size_t bytes, uint32_t timeout_ms) {
  if (set == nullptr || out == nullptr) return kInvalidArgument;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(timeout_ms);
  for (Event event{};; usleep(kLookUs)) {
    const int code = TakeEvent(*set, event);
    if (code == kSuccess) std::memcpy(out, &event, bytes);
    if (code != kTimeout || std::chrono::steady_clock::now() >= deadline) return code;
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
ACCEL_NVML nvmlDeviceGetSupportedEventTypes(Gpu* gpu, uint64_t* out) {
  return Give(gpu, kDevice, out, [](const State&) { return kXidEvent; });
}

ACCEL_NVML nvmlEventSetCreate(EventSet** out) {
  if (out == nullptr) return kInvalidArgument;
  *out = new EventSet;
  return kSuccess;
}

ACCEL_NVML nvmlEventSetFree(EventSet* set) {
  delete set;
  return kSuccess;
}

// An Xid that still lasts is told, so a test may start its program after the fault.
ACCEL_NVML nvmlDeviceRegisterEvents(Gpu* gpu, uint64_t types, EventSet* set) {
  return Ask(gpu, kDevice, set, [&](const State& state) {
    if ((types & kXidEvent) == 0) return kNotSupported;
    const std::lock_guard lock(set->mutex);
    set->told.emplace(gpu, state.xid_count - (state.xid_lasts != 0 ? 1 : 0));
    return kSuccess;
  });
}

ACCEL_NVML nvmlEventSetWait_v2(EventSet* set, Event* out, uint32_t timeout_ms) {
  return WaitForEvent(set, out, sizeof *out, timeout_ms);
}
ACCEL_NVML nvmlEventSetWait(EventSet* set, Event* out, uint32_t timeout_ms) {
  return WaitForEvent(set, out, offsetof(Event, gpu_instance), timeout_ms);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace accelstat::gpu
