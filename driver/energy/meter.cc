#include "driver/energy/meter.h"

#include <utility>

#include "driver/report/counters.h"

namespace accelstat {

std::optional<MeterSpan> ReadMeter(accel::state::Meter& meter, uint64_t meter_uj, uint64_t now_ns,
                                   uint64_t most_uw) {
  // A state of version 2 has times of a clock that may be ahead of ours.
  const uint64_t span_ns = now_ns >= meter.moved_at_ns() ? now_ns - meter.moved_at_ns() : now_ns;
  // A device may pass its limit for a moment, and a meter may be seconds behind.
  const uint64_t most_uj =
      most_uw > 0 ? EnergyUj(2 * most_uw, span_ns / 1000 + 2 * kUsPerSecond) : kMostGrowthUj;
  const auto follows = [&](uint64_t uj) { return meter_uj >= uj && meter_uj - uj <= most_uj; };
  const bool known = meter.energy_uj().has_highest();
  uint64_t from_uj = meter.energy_uj().highest();
  if (known && !follows(from_uj)) {
    if (meter_uj == 0) return MeterSpan();  // Drivers give 0 when a read fails.
    if (!meter.has_doubted_uj() || !follows(meter.doubted_uj())) {
      meter.set_doubted_uj(meter_uj);
      return MeterSpan();
    }
    from_uj = meter.doubted_uj();
  }
  const bool restarted = from_uj != meter.energy_uj().highest();
  meter.clear_doubted_uj();
  if (known && !restarted && meter_uj == from_uj) return MeterSpan();
  meter.mutable_energy_uj()->set_highest(meter_uj);
  meter.set_moved_at_ns(now_ns);
  if (!known) return std::nullopt;
  return MeterSpan{meter_uj - from_uj, span_ns, restarted ? Evidence::kNothing : Evidence::kAll,
                   most_uw};
}

MeterSpan IntegratePower(accel::state::Meter& meter, std::optional<uint64_t> power_uw,
                         uint64_t now_ns, uint64_t most_uw) {
  const accel::state::Meter last = std::exchange(meter, {});
  if (power_uw) {
    meter.set_power_uw(*power_uw);
    meter.set_moved_at_ns(now_ns);
  }
  if (!power_uw || !last.has_power_uw()) return {.seen = Evidence::kNothing};
  const uint64_t span_ns = now_ns - std::min(now_ns, last.moved_at_ns());
  return {EnergyUj((last.power_uw() + *power_uw) / 2, span_ns / 1000), span_ns, Evidence::kAll,
          most_uw};
}

}  // namespace accelstat
