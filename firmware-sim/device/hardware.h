#pragma once

#include "firmware-sim/device/busy_meter.h"
#include "firmware-sim/device/energy_meter.h"
#include "firmware-sim/device/param_cache.h"
#include "firmware-sim/device/usage_tracker.h"
#include "firmware-sim/engine/executor.h"
#include "firmware-sim/workload/scenario.h"

namespace accelstat {

// What a timeline shows of the clusters: each job's stay on one, or each layer, stall and transfer.
enum class TraceLevel : uint8_t { kJobs, kSteps };

// The parts of the chip that the scheduler, the jobs and the power manager all touch.
struct Hardware {
  Hardware(const Chip& which, const DeviceSettings& given, Timeline* trace, TraceLevel level,
           SimTime start)
      : chip(which),
        settings(given),
        timeline(trace),
        step_timeline(level == TraceLevel::kSteps ? trace : nullptr),
        usage(which),
        cache(given.cache_bytes.value_or(which.cache_bytes)),
        energy(which, engine, start) {}

  uint32_t khz() const { return chip.frequencies_khz[step]; }

  const Chip& chip;
  DeviceSettings settings;
  Timeline* timeline;
  Timeline* step_timeline;  // Null if the timeline shows only the jobs.
  Engine engine;            // In nanoseconds.
  Executor dma{engine, "dma", step_timeline};
  UsageTracker usage;
  ParamCache cache;
  EnergyMeter energy;
  BusyMeter occupied;           // 1 while any cluster holds a job.
  BusyMeter computing;          // The number of arrays at work.
  bool jam_next_fence = false;  // An injected fault: that fence is never passed.
  size_t step = 0;              // An index of the chip's frequencies.
};

}  // namespace accelstat
