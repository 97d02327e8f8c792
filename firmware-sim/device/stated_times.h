#pragma once

#include <set>

#include "firmware-sim/engine/engine.h"
#include "firmware-sim/workload/scenario.h"

namespace accelstat {

// The driver serves a scenario's stated uses. This wakes where one begins or ends, so that
// simulated time passes through those moments at any speed, and the scenario lasts as long.
class StatedTimes final : public Actor {
 public:
  StatedTimes(Engine& engine, const Scenario& scenario) : engine_(engine) {
    for (const auto& stated : scenario.for_daemon.stated()) {
      const accel::v1::UseRequest& use = stated.use();
      times_.insert({use.start_ns(), use.start_ns() + use.duration_ns()});
      endless_ |= !use.has_duration_ns();
    }
    Wake();
  }

  void Wake() override {
    const auto next = times_.upper_bound(engine_.now());
    if (next != times_.end()) engine_.Schedule(*this, *next);
  }
  bool endless() const { return endless_; }

 private:
  Engine& engine_;
  std::set<SimTime> times_;
  bool endless_ = false;
};

}  // namespace accelstat
