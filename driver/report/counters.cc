#include "driver/report/counters.h"

namespace accelstat {

void NoteAway(accel::state::Counter& counter) {
  counter.set_may_have_restarted(counter.has_highest());
}

void ForgetIfRestarted(accel::state::Counter& counter, uint64_t value) {
  if (value == 0) return;  // Drivers give 0 when a read fails.
  if (counter.may_have_restarted() && value < counter.highest()) counter.clear_highest();
  // A small step back is noise.
  counter.set_may_have_restarted(value < counter.highest() / 2);
}

uint64_t MeterSpan::mean_uw() const { return Scaled(energy_uj, kUsPerSecond, span_us()); }

}  // namespace accelstat
