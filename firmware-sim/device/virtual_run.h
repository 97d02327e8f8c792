#pragma once

#include <functional>

#include "firmware-sim/device/device_sim.h"

namespace accelstat {

// Runs a finite scenario to its end, with no wall clock. After each simulated `period` that holds
// an event, and at the end, `on_report` gets the buffers that a driver would.
using ReportSink = std::function<void(const std::vector<std::vector<uint8_t>>& buffers)>;
void RunInVirtualTime(DeviceSim& sim, uint32_t metrics_version, SimTime period,
                      const ReportSink& on_report);

}  // namespace accelstat
