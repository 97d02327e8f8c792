#pragma once

#include "firmware-sim/device/scheduler.h"

namespace accelstat {

// Submits one scenario tenant's jobs when they are due.
class Arrivals final : public Actor {
 public:
  Arrivals(Engine& engine, Scheduler& scheduler, const Scenario& scenario, size_t index);

  void Wake() override;

  bool endless() const { return end_ == kForever && !tenant_.count; }
  bool finished() const { return !wake_pending() && in_device_ == 0; }
  // Jobs that were due while the tenant had its fill in the device.
  uint64_t skipped() const { return skipped_; }

 private:
  SimTime Gap();
  void Plan(SimTime when);

  Engine& engine_;
  Scheduler& scheduler_;
  const Tenant& tenant_;
  uint64_t weights_id_;
  SimTime end_;
  uint64_t random_state_;
  uint64_t due_ = 0;
  uint64_t skipped_ = 0;
  uint32_t in_device_ = 0;
};

}  // namespace accelstat
