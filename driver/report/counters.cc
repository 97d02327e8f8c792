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

std::optional<MeterSpan> ReadMeter(accel::state::Meter& meter, uint64_t meter_uj, uint64_t now_ns) {
  accel::state::Counter& counter = *meter.mutable_energy_uj();
  ForgetIfRestarted(counter, meter_uj);
  const bool known = counter.has_highest();
  const MeterSpan span{meter_uj - std::min(meter_uj, counter.highest()),
                       now_ns - std::min(now_ns, meter.moved_at_ns())};
  if (known && (span.energy_uj == 0 || span.energy_uj > kMostGrowthUj)) return MeterSpan();
  counter.set_highest(meter_uj);
  meter.set_moved_at_ns(now_ns);
  return known ? std::optional(span) : std::nullopt;
}

}  // namespace accelstat
