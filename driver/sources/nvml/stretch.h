// What NVML's samples tell of the time since the last reading.
//
// The driver keeps a ring of its last 10 s. Each sample has an engine's busy share, and names one
// process or none. So the device's total is close to measured, and its split is a statistic.
#pragma once

#include "driver/host/moment.h"
#include "driver/sources/nvml/nvml_library.h"

namespace accelstat::nvml {

using State = accel::state::Nvml;

inline constexpr uint64_t kSamplesKeptUs = 10'000'000;
// With no sample for this long, none is still to come.
inline constexpr uint64_t kLatestUs = 2'000'000;

struct EngineKind {
  const char* name;
  Engine engine;
  uint32_t ProcessSample::*percent;
};
inline constexpr EngineKind kEngines[] = {{"sm", Engine::kSm, &ProcessSample::sm},
                                          {"encoder", Engine::kEncoder, &ProcessSample::encoder},
                                          {"decoder", Engine::kDecoder, &ProcessSample::decoder}};

// One reading of a GPU.
struct Visit {
  const Library& library;
  Gpu gpu;
  Moment now;
};

struct Stretch {
  uint64_t length_us = 0;
  uint64_t missed_us = 0;  // The time before it, of which the driver has kept nothing.
  std::array<uint64_t, std::size(kEngines)> busy_us{};
  bool has_time = true;     // The GPU tells how busy it is.
  bool ends_quiet = false;  // Its last sample has no work.
  absl::StatusOr<std::vector<ProcessSample>> named = std::vector<ProcessSample>();
};

// Moves the state's `charged_to_ns` and `last_sample_us` on. kUnavailable if the GPU is lost.
absl::StatusOr<Stretch> NextStretch(const Visit& visit, State& state);

}  // namespace accelstat::nvml
