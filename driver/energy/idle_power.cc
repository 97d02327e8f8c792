#include "driver/energy/idle_power.h"

namespace accelstat {
namespace {

// A meter's steps are much of a short span. But a rough first figure is better than none.
constexpr uint64_t kFirstQuietNs = 500'000'000, kQuietNs = 5'000'000'000;
// Clocks fall late after work, and so does a sensor's mean.
constexpr uint64_t kSettlingNs = 1'000'000'000;

}  // namespace

bool CouldBeIdle(const MeterSpan& meter, uint64_t power_uw) {
  if (meter.most_uw == 0) return true;
  return meter.idle_uw ? power_uw / 2 <= *meter.idle_uw : power_uw <= meter.most_uw / 2;
}

void IdleLearner::Learn(Report& report, SourceState& state) {
  was_busy_ |= !report.usage.empty();
  if (!report.usage.empty()) settling_ns_ = kSettlingNs;
  if (!report.meter) return;
  MeterSpan& meter = *report.meter;
  if (state.has_idle_power_uw()) meter.idle_uw = state.idle_power_uw();
  if (meter.seen != Evidence::kAll || report.condition.bases.time == Basis::kUnknown)
    was_busy_ = true;
  if (meter.energy_uj == 0) return;
  const bool settles = settling_ns_ > 0;
  if (!was_busy_) settling_ns_ -= std::min(settling_ns_, meter.span_ns);
  if (!std::exchange(was_busy_, false) && !settles) {
    quiet_.energy_uj += meter.energy_uj;
    quiet_.span_ns += meter.span_ns;
    was_held_ |= !report.processes.empty();
    if (quiet_.span_ns < (meter.idle_uw ? kQuietNs : kFirstQuietNs)) return;
    // While nobody has the device open, a rise cannot be work: the earlier figure was too low.
    if (CouldBeIdle(was_held_ ? meter : MeterSpan{.most_uw = meter.most_uw}, quiet_.mean_uw())) {
      state.set_idle_power_uw(meter.idle_uw.emplace(quiet_.mean_uw()));
    }
  }
  quiet_ = {};
  was_held_ = false;
}

}  // namespace accelstat
