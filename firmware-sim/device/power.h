#pragma once

#include "firmware-sim/device/hardware.h"

namespace accelstat {

class Scheduler;

// The frequency governor, the thermostat, and suspend and resume. The chip boots suspended.
class Power {
 public:
  Power(Hardware& hardware, Scheduler& scheduler);

  // Work has come. The scheduler is poked once the chip is awake, if it is not.
  void Demand();
  // The last job has gone.
  void Relax();

  bool awake() const { return state_ == State::kAwake; }
  bool suspended() const { return state_ == State::kSuspended; }

 private:
  enum class State : uint8_t { kSuspended, kResuming, kAwake, kSuspending };

  void OnTransition();
  void Enter(State state, SimTime lasting);
  void Suspend();
  void OnTick();
  void WarmAndCool();
  void SetStep(size_t step);

  Hardware& hardware_;
  Scheduler& scheduler_;
  State state_ = State::kSuspended;
  bool wanted_ = false;
  Alarm transition_{[this] { OnTransition(); }};
  Alarm tick_{[this] { OnTick(); }};
  SimTime heat_ = 0;
  SimTime heat_at_ = 0;
  SimTime computing_seen_ = 0;
  SimTime occupied_seen_ = 0;
};

}  // namespace accelstat
