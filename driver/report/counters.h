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

// What a meter has counted since it last moved. Nothing if that is unknown, as at its first reading
// and when it has started again.
std::optional<MeterSpan> ReadMeter(accel::state::Meter& meter, uint64_t meter_uj, uint64_t now_ns);

}  // namespace accelstat
