// Turns readings of a device's sensors into spans of energy.
#pragma once

#include "driver/report/report.h"

namespace accelstat {

// No accelerator draws more. It stands in for the limit of a device that states none.
inline constexpr uint64_t kMostPowerUw = 1'500'000'000;

// What a meter has counted since it last moved. Nothing at its first reading. A value that is lower
// than the last, or higher than `most_uw` allows, counts only as a new start, and only once the
// next reading bears it out.
std::optional<MeterSpan> ReadMeter(accel::state::Meter& meter, uint64_t meter_uj, uint64_t now_ns,
                                   uint64_t most_uw = 0);

// Estimates the energy since the last reading of power, for a device that has no meter. Without a
// reading, as while the device sleeps, there is none until the next two.
MeterSpan IntegratePower(accel::state::Meter& meter, std::optional<uint64_t> power_uw,
                         uint64_t now_ns, uint64_t most_uw);

}  // namespace accelstat
