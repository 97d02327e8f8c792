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

// NVML has no counter of busy time. So this estimates it, as a process's sampled percentage of the
// time that has not been charged yet. Baselines:
//
//   charged_to           where that time begins, since the boot
//   sampled              the timestamp of the last sample that was charged
//   process/PID/START    its time so far, or kNeverCatchUp
class SampleTally {
 public:
  explicit SampleTally(Procfs procfs) : processes_(std::move(procfs)) {}

  // kUnavailable if the GPU is lost.
  absl::Status Charge(const Visit& visit, bool first, Baselines& baselines, Report& report);
  // The GPU has slept until now, or has been away.
  void NoteSleep(uint64_t now_ns, Baselines& baselines) const {
    if (has_read_) baselines["charged_to"] = now_ns;
  }

 private:
  using Uses = std::map<uint32_t, ProcessUse>;

  void AddSamples(const std::vector<Sample>& samples, uint64_t span_us, Uses& uses);
  static void Book(Uses uses, Baselines& baselines, Report& report);

  ProcessCache processes_;
  bool has_read_ = false, lost_downtime_ = false;
};

}  // namespace accelstat::nvml
