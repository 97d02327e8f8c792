// The simulated firmware's policies, which are the same on every chip. They are a model, and not
// taken from any real firmware. A chip's own figures are in its file.
#pragma once

#include "firmware-sim/engine/engine.h"

namespace accelstat::model {

inline constexpr SimTime kUs = 1'000;
inline constexpr SimTime kMs = 1'000'000;
inline constexpr SimTime kSecond = 1'000'000'000;
inline constexpr SimTime kMinute = 60 * kSecond;
// Far enough from the end of 64 bits that no sum of times wraps.
inline constexpr SimTime kEndOfTime = kSecond * 86'400 * 36'500;

inline constexpr SimTime kTick = 10 * kMs;  // Of the governor and the thermostat.
inline constexpr uint64_t kStepUpPercent = 80;
inline constexpr uint64_t kStepDownPercent = 30;

inline constexpr SimTime kPowerLag = 100 * kMs;  // Of the power sensor.

inline constexpr uint32_t kLockupTicks = 50;  // For which a job has waited on nothing.

// A tenant with this many jobs in the device submits no more until one ends.
inline constexpr uint32_t kMaxTenantJobs = 1024;
// With this many arrivals waiting, no tenant does. It keeps their memory near 200 MiB.
inline constexpr size_t kMaxWaitingArrivals = 8 << 20;

// A client's job that has held the device this long makes way for a uid that is this far behind.
inline constexpr SimTime kQuantum = 10 * kMs;
// A client's longer transfers and folds come in pieces, with a fence after each.
inline constexpr SimTime kTransferPiece = 1 * kMs;
inline constexpr uint64_t kFoldPieceCycles = 1 << 18;
// A client's job may wait for free as long as it computes and this much more, up to so many times
// its computing.
inline constexpr SimTime kFreeWait = 20 * kMs;
inline constexpr uint64_t kFreeWaitPerComputing = 10;
// Probe actions take no simulated time, but count as this much in the sharing of the device.
inline constexpr SimTime kProbeActionWeight = 10;

}  // namespace accelstat::model
