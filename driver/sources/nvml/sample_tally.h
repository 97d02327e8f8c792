#pragma once

#include "driver/host/procfs.h"
#include "driver/sources/nvml/nvml_library.h"

namespace accelstat::nvml {

// One reading of a GPU, and its time by two clocks.
struct Visit {
  const Library& library;
  Gpu gpu;
  uint64_t boot_ns, unix_us;
};

using State = accel::state::Nvml;

// About how long the driver keeps its samples.
inline constexpr uint64_t kSamplesKeptUs = 10'000'000;

// NVML has no counter of busy time. So this estimates it, as a process's sampled percentage of the
// time that has not been charged yet.
class SampleTally {
 public:
  explicit SampleTally(Procfs procfs) : processes_(std::move(procfs)) {}

  // kUnavailable if the GPU is lost.
  absl::Status Charge(const Visit& visit, bool first, State& state, Report& report);
  // The GPU has slept until now, or has been away.
  void NoteSleep(uint64_t now_ns, State& state) const {
    if (has_read_) state.set_charged_to_ns(now_ns);
  }

 private:
  using Uses = std::map<uint32_t, ProcessUse>;

  void AddSamples(const std::vector<Sample>& samples, uint64_t span_us, Uses& uses);
  static void Book(Uses uses, State& state, Report& report);

  ProcessCache processes_;
  bool has_read_ = false, lost_downtime_ = false;
};

}  // namespace accelstat::nvml
