#include "daemon/sources/gpu/sample_ring.h"

#include "driver/report/counters.h"

namespace accelstat {

void SampleRing::Pass(const StatedUses& uses, uint64_t to_ns) {
  const uint64_t from_ns = std::max(uses.now_ns(), to_ns - std::min(to_ns, kept_ns()));
  if (from_ns != at_ns_) working_ns_.clear();
  for (at_ns_ = from_ns; at_ns_ < to_ns;) {
    const uint64_t length_ns = std::min(to_ns - at_ns_, period_ns_ - at_ns_ % period_ns_);
    for (const auto& [id, use] : uses.active()) {
      const uint64_t busy_ns = Scaled(length_ns, uses.ShareOf(use), StatedUses::kAllBusy);
      if (busy_ns > 0) working_ns_[use.process->pid] += static_cast<int64_t>(busy_ns);
    }
    at_ns_ += length_ns;
    if (at_ns_ % period_ns_ == 0) TakeSample();
  }
}

void SampleRing::TakeSample() {
  std::erase_if(unnamed_ns_, [this](const auto& one) { return !working_ns_.contains(one.first); });
  int64_t busy_ns = 0;
  for (const auto& [pid, time_ns] : std::exchange(working_ns_, {})) {
    unnamed_ns_[pid] += time_ns;
    busy_ns += time_ns;
  }
  gpu::Sample sample{at_ns_ / 1000};
  sample.percent =
      static_cast<uint32_t>((static_cast<uint64_t>(busy_ns) * 100 + period_ns_ / 2) / period_ns_);
  if (busy_ns > 0) {
    auto& [pid, owed_ns] =
        *std::ranges::max_element(unnamed_ns_, {}, [](const auto& one) { return one.second; });
    sample.pid = static_cast<uint32_t>(pid);
    owed_ns -= busy_ns;
  }
  samples_.push_back(sample);
  if (samples_.size() > gpu::kMostSamples) samples_.pop_front();
}

void SampleRing::CopyTo(uint64_t start_us, gpu::State& state) const {
  state.sample_count = 0;
  for (gpu::Sample sample : samples_) {
    sample.at_us += start_us;
    if (sample.at_us + gpu::kRingUs > state.now_us) state.samples[state.sample_count++] = sample;
  }
}

}  // namespace accelstat
