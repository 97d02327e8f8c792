// Turns the counters that drivers keep into growth since the last reading.
#pragma once

#include "driver/report/report.h"

namespace accelstat {

// Raises `highest` to `value`, and returns by how much. A counter that has stepped back is charged
// again only once it has passed its highest value.
inline uint64_t Raise(uint64_t& highest, uint64_t value) {
  return value > highest ? value - std::exchange(highest, value) : 0;
}

// The counter of a whole device starts again with its driver. That is believed after two low
// readings in a row, or after one if the device has been away.
void NoteAway(accel::state::Counter& counter);
void ForgetIfRestarted(accel::state::Counter& counter, uint64_t value);

// a * b / c, or the largest number if that is too large.
inline uint64_t Scaled(uint64_t a, uint64_t b, uint64_t c) {
  return static_cast<uint64_t>(std::min<__uint128_t>(__uint128_t{a} * b / c, UINT64_MAX));
}

inline uint64_t EnergyUj(uint64_t power_uw, uint64_t time_us) {
  return Scaled(power_uw, time_us, kUsPerSecond);
}

}  // namespace accelstat
