#pragma once

#include <deque>

#include "firmware-sim/device/arrivals.h"
#include "firmware-sim/device/stated_times.h"

namespace accelstat {

// A simulated chip running a scenario, in nanoseconds. Nothing here knows the wall clock, and
// taking a report changes nothing but what the next one holds.
class DeviceSim {
 public:
  static absl::StatusOr<std::unique_ptr<DeviceSim>> Create(const Chip& chip, Scenario scenario,
                                                           Timeline* timeline = nullptr,
                                                           SimTime start = 0,
                                                           TraceLevel level = TraceLevel::kSteps);

  Engine& engine() { return hardware_.engine; }
  Scheduler& scheduler() { return scheduler_; }
  UsageTracker& usage() { return hardware_.usage; }
  const Chip& chip() const { return hardware_.chip; }
  const Scenario& scenario() const { return scenario_; }
  uint32_t khz() const { return hardware_.khz(); }
  bool suspended() const { return scheduler_.power().suspended(); }

  EnergyMeter::Reading sensors() const { return hardware_.energy.Read(); }

  void JamNextFence() { hardware_.jam_next_fence = true; }

  bool endless() const;
  // The tenants are done, and the chip has suspended or has other work.
  bool finished() const;
  uint64_t skipped_jobs() const;

  // The watcher is first told of the tenants that are active now.
  void WatchTenants(Arrivals::Watcher watcher);
  uint64_t NewWeightsId() { return tenants_.size() + weights_ids_++; }

  // Everything since the last report. `announce` puts the frequency list first.
  std::vector<Record> TakeReport(uint32_t version, bool announce);

 private:
  DeviceSim(const Chip& chip, Scenario scenario, Timeline* timeline, SimTime start,
            TraceLevel level);

  Scenario scenario_;
  Hardware hardware_;
  Scheduler scheduler_{hardware_};
  Arrivals::Watcher watcher_;
  std::deque<Arrivals> tenants_;
  StatedTimes stated_{hardware_.engine, scenario_};
  uint64_t weights_ids_ = 0;
};

}  // namespace accelstat
