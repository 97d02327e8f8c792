#include "firmware-sim/device/energy_meter.h"

#include <cmath>

#include "firmware-sim/device/model.h"

namespace accelstat {

EnergyMeter::EnergyMeter(const Chip& chip, const Engine& engine, SimTime start)
    : chip_(chip),
      engine_(engine),
      prices_(EnergyTable(), kUsualSramKb),
      base_watts_(chip.suspended_mw / 1e3),
      settled_at_(start),
      settled_{0, base_watts_, chip.ambient_celsius + base_watts_ * chip.celsius_per_watt} {}

void EnergyMeter::AddComputing(const Layer& layer, uint64_t cycles, uint64_t dram_read_bytes,
                               uint64_t dram_written_bytes) {
  const Mapping mapping(ArrayOf(chip_), layer);
  ArrayUsage usage = StallFreeUsage(mapping);
  usage.dram_read_bytes = dram_read_bytes;
  usage.dram_written_bytes = dram_written_bytes;
  const double share = static_cast<double>(cycles) / static_cast<double>(usage.cycles);
  unsettled_pj_ += share * Energy(usage, mapping.array, prices_).pj();
}

void EnergyMeter::AddTraffic(uint64_t read_bytes, uint64_t written_bytes) {
  unsettled_pj_ += static_cast<double>(read_bytes) * prices_.dram_read +
                   static_cast<double>(written_bytes) * prices_.dram_write;
}

void EnergyMeter::SetSuspended(bool suspended) {
  Settle();
  base_watts_ = (suspended ? chip_.suspended_mw : chip_.awake_mw) / 1e3;
}

void EnergyMeter::Settle() {
  settled_ = Read();
  settled_at_ = engine_.now();
  unsettled_pj_ = 0;
}

// Power and temperature each lag behind the true power, as through a low-pass filter.
EnergyMeter::Reading EnergyMeter::Read() const {
  const double ns = std::max<double>(static_cast<double>(engine_.now() - settled_at_), 1);
  const double work_joules = unsettled_pj_ / 1e12 * chip_.energy_percent / 100;
  const double watts = base_watts_ + work_joules / (ns / 1e9);
  const auto towards = [ns](double from, double to, uint64_t lag_ns) {
    return from + (from - to) * std::expm1(-ns / static_cast<double>(lag_ns));
  };
  return {settled_.joules + watts * ns / 1e9, towards(settled_.watts, watts, model::kPowerLag),
          towards(settled_.celsius, chip_.ambient_celsius + watts * chip_.celsius_per_watt,
                  chip_.warming_ns)};
}

}  // namespace accelstat
