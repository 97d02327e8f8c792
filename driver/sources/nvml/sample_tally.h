#pragma once

#include "driver/host/procfs.h"
#include "driver/sources/nvml/nvml_library.h"

namespace accelstat::nvml {

// NVML has no counter of busy time. So this estimates it, as a process's sampled percentage of the
// time since the samples before. Baselines:
//
//   sampled              the timestamp of the last sample that was charged
//   sampled_at           when that was, since the boot
//   process/PID/START    its time so far, or kNeverCatchUp
class SampleTally {
 public:
  explicit SampleTally(Procfs procfs) : processes_(std::move(procfs)) {}

  // kUnavailable if the GPU is lost.
  absl::Status Charge(const Library& library, Gpu gpu, bool first, Baselines& baselines,
                      Report& report);
  // The GPU has slept until now, or has been away.
  void NoteSleep(uint64_t now_ns) {
    if (charged_to_ns_) charged_to_ns_ = now_ns;
  }

 private:
  using Uses = std::map<uint32_t, ProcessUse>;

  uint64_t SpanUs(bool has_samples, const Baselines& baselines);
  void AddSamples(const std::vector<Sample>& samples, uint64_t span_us, Uses& uses);
  // For the first reading of a daemon. Returns whether NVML's accounting covered every process.
  static bool CatchUp(const Library& library, Gpu gpu, bool first, Baselines& baselines,
                      Uses& uses);
  static void Book(Uses uses, Baselines& baselines, Report& report);

  ProcessCache processes_;
  std::optional<uint64_t> charged_to_ns_;  // Nothing before the first reading.
  bool lost_downtime_ = false;
};

}  // namespace accelstat::nvml
