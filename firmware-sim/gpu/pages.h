// Our libnvidia-ml.so.1 is written from NVIDIA's documented interface. This part finds the GPUs in
// the daemon's shared memory. Any thread may call it.
#pragma once

#include <functional>
#include <vector>

#include "proto/abi/gpu_page.h"

// Only NVML's own names leave the library.
#define ACCEL_NVML extern "C" [[gnu::visibility("default")]] int

namespace accelstat::gpu {

struct Gpu;  // An nvmlDevice_t points to one.

// These count, as NVML's do. The last Shutdown lets go of every GPU.
int Init();
int Shutdown();

// The GPUs that are plugged in, in the order of NVML's indexes.
int ListGpus(std::vector<Gpu*>& gpus);
uint32_t MinorNumberOf(const Gpu* gpu);

// Gives the state even of a GPU that is lost, and does not wait for one that hangs.
int Peek(Gpu* gpu, State& state);
// What a call about that part of the GPU meets. It blocks while the GPU hangs.
int Read(Gpu* gpu, Part part, State& state);

// Calls `answer` with the state, unless that part fails or the caller has given no place for it.
template <typename Answer>
int Ask(Gpu* gpu, Part part, const void* out, const Answer& answer) {
  State state;
  if (const int code = Read(gpu, part, state); code != kSuccess) return code;
  return out == nullptr ? kInvalidArgument : answer(state);
}

// The same for an answer that is one value.
template <typename Value, typename Figure>
int Give(Gpu* gpu, Part part, Value* out, const Figure& figure) {
  return Ask(gpu, part, out, [&](const State& state) {
    *out = static_cast<Value>(std::invoke(figure, state));
    return kSuccess;
  });
}

}  // namespace accelstat::gpu
