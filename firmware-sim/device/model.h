// The fixed figures of the simulated chip. They are a model, not measurements of any real chip.
#pragma once

#include "firmware-sim/engine/engine.h"

namespace accelstat::model {

inline constexpr SimTime kUs = 1'000;
inline constexpr SimTime kMs = 1'000'000;
inline constexpr SimTime kSecond = 1'000'000'000;
// Far enough from the end of 64 bits that no sum of times wraps.
inline constexpr SimTime kEndOfTime = kSecond * 86'400 * 36'500;

inline constexpr uint64_t kDmaBytesPerNs = 16;
inline constexpr uint64_t kContextBytes = 256 << 10;  // For each cluster of a preempted job.
inline constexpr SimTime kReconfigureTime = 50 * kUs;

inline constexpr SimTime kTick = 10 * kMs;  // Of the governor and the thermostat.
inline constexpr uint64_t kStepUpPercent = 80;
inline constexpr uint64_t kStepDownPercent = 30;
inline constexpr SimTime kHeatLimit = 50 * kMs;  // Heat is time at full power.
inline constexpr SimTime kThrottleStall = 5 * kMs;

inline constexpr uint32_t kLockupTicks = 50;  // For which a job has waited on nothing.

inline constexpr SimTime kResumeTime = 500 * kUs;
inline constexpr SimTime kSuspendTime = 100 * kUs;  // And the time to wipe the cache.
inline constexpr SimTime kLongSuspend = 500 * kUs;

// A tenant with this many jobs in the device submits no more until one ends.
inline constexpr uint32_t kMaxTenantJobs = 1024;

}  // namespace accelstat::model
