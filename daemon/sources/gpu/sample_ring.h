#pragma once

#include <deque>

#include "driver/stated/stated_uses.h"
#include "proto/abi/gpu_page.h"

namespace accelstat {

// Samples stated uses as NVIDIA's driver samples work: each sample has the busy share of its
// period, and names one process. Processes are named in proportion to their time.
class SampleRing {
 public:
  explicit SampleRing(uint64_t period_ns) : period_ns_(period_ns) {}

  // Whether any time up to `to_ns` will still be in the ring at `end_ns`.
  bool Keeps(uint64_t to_ns, uint64_t end_ns) const { return to_ns + kept_ns() > end_ns; }
  // From the uses' present to `to_ns`, in which they do not change. Time that is left out is idle.
  void Pass(const StatedUses& uses, uint64_t to_ns);
  void Clear() { *this = SampleRing(period_ns_); }
  // `start_us` is the date of simulated time 0.
  void CopyTo(uint64_t start_us, gpu::State& state) const;

 private:
  uint64_t kept_ns() const { return gpu::kRingUs * 1000 + period_ns_; }
  void TakeSample();

  uint64_t period_ns_;
  uint64_t at_ns_ = 0;
  std::map<pid_t, int64_t> working_ns_;  // In the open period.
  std::map<pid_t, int64_t> unnamed_ns_;  // Each process's time, less that of its samples.
  std::deque<gpu::Sample> samples_;
};

}  // namespace accelstat
