#include "firmware-sim/device/power.h"

#include "firmware-sim/device/scheduler.h"

namespace accelstat {

Power::Power(Hardware& hardware, Scheduler& scheduler)
    : hardware_(hardware), scheduler_(scheduler) {
  const auto& listed = hardware_.chip.frequencies_khz;
  const uint32_t khz = hardware_.settings.frequency_khz.value_or(listed.front());
  hardware_.step =
      static_cast<size_t>(std::find(listed.begin(), listed.end(), khz) - listed.begin());
  if (hardware_.timeline != nullptr) hardware_.timeline->Level("frequency_khz", 0, khz);
}

void Power::Demand() {
  wanted_ = true;
  if (awake()) transition_.CancelWake();
  if (!suspended()) return;
  hardware_.energy.SetSuspended(false);
  Enter(State::kResuming, hardware_.chip.resume_ns);
}

void Power::Relax() {
  wanted_ = false;
  if (awake()) Enter(State::kAwake, hardware_.settings.suspend_after_ns);
}

void Power::Enter(State state, SimTime lasting) {
  state_ = state;
  hardware_.engine.Schedule(transition_, hardware_.engine.now() + lasting);
}

void Power::OnTransition() {
  if (state_ == State::kAwake) return Suspend();
  state_ = state_ == State::kResuming ? State::kAwake : State::kSuspended;
  hardware_.energy.SetSuspended(suspended());
  if (hardware_.timeline != nullptr) {
    hardware_.timeline->Level("awake", hardware_.engine.now(), awake() ? 1 : 0);
  }
  if (awake()) {
    WarmAndCool();
    occupied_seen_ = hardware_.occupied.Total(hardware_.engine.now());
    hardware_.engine.Schedule(tick_, hardware_.engine.now() + model::kTick);
    scheduler_.Poke();
  }
  if (wanted_) {
    Demand();
  } else {
    Relax();
  }
}

void Power::Suspend() {
  tick_.CancelWake();
  WarmAndCool();
  scheduler_.OnTick(false);
  if (!hardware_.settings.frequency_khz) SetStep(0);
  // A Coral keeps its cache for as long as it is open.
  const uint64_t wiped_bytes = hardware_.chip.has_host_link() ? 0 : hardware_.cache.Wipe();
  const SimTime time = hardware_.chip.suspend_ns + hardware_.chip.TransferNs(wiped_bytes);
  hardware_.usage.Note("suspend_time_max", time);
  if (time > hardware_.chip.long_suspend_ns) hardware_.usage.Note("long_suspend_count", 1);
  hardware_.usage.Ran(Thread::kPower, 0);
  Enter(State::kSuspending, time);
}

// A leaky bucket: power goes with the cube of the frequency, and cooling is constant.
void Power::WarmAndCool() {
  const SimTime now = hardware_.engine.now();
  const SimTime computed = hardware_.computing.Total(now) - computing_seen_;
  computing_seen_ += computed;
  const double ratio = static_cast<double>(hardware_.khz()) / hardware_.chip.frequencies_khz.back();
  heat_ += static_cast<SimTime>(static_cast<double>(computed) * ratio * ratio * ratio) /
           hardware_.chip.clusters;
  const SimTime cooling =
      (now - std::exchange(heat_at_, now)) / 100 * hardware_.settings.sustained_power_percent;
  heat_ = std::min(heat_ - std::min(heat_, cooling), 2 * hardware_.chip.heat_limit_ns);
}

void Power::OnTick() {
  const SimTime now = hardware_.engine.now();
  WarmAndCool();
  hardware_.energy.Settle();
  const SimTime occupied = hardware_.occupied.Total(now) - occupied_seen_;
  occupied_seen_ += occupied;
  if (!hardware_.settings.frequency_khz) {
    const uint64_t percent = occupied * 100 / model::kTick;
    const size_t step = hardware_.step, top = hardware_.chip.frequencies_khz.size() - 1;
    if (percent >= model::kStepUpPercent && step < top) SetStep(step + 1);
    if (percent < model::kStepDownPercent && step > 0) SetStep(step - 1);
  }
  hardware_.usage.Ran(Thread::kTimer, 1);
  hardware_.usage.Ran(Thread::kPoll, heat_ / model::kMs);
  scheduler_.OnTick(heat_ > hardware_.chip.heat_limit_ns);
  hardware_.engine.Schedule(tick_, now + model::kTick);
}

void Power::SetStep(size_t step) {
  hardware_.step = step;
  hardware_.usage.Ran(Thread::kPower, step);
  if (hardware_.timeline != nullptr) {
    hardware_.timeline->Level("frequency_khz", hardware_.engine.now(), hardware_.khz());
  }
}

}  // namespace accelstat
