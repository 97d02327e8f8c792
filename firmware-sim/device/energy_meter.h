#pragma once

#include "firmware-sim/engine/engine.h"
#include "firmware-sim/model/energy.h"

namespace accelstat {

// The chip's energy, and the power and temperature that follow from it. Work costs what `accelctl
// sim` estimates. Reading it changes nothing, so the figures do not depend on when a driver asks.
class EnergyMeter {
 public:
  struct Reading {
    double joules = 0;
    double watts = 0;
    double celsius = 0;
  };

  // The chip is suspended, and has been so for long.
  EnergyMeter(const Chip& chip, const Engine& engine, SimTime start);

  // A share of a layer has been computed. That includes its traffic, but for weights that are
  // cached.
  void AddComputing(const Layer& layer, uint64_t cycles, uint64_t dram_read_bytes,
                    uint64_t dram_written_bytes);
  void AddTraffic(uint64_t read_bytes, uint64_t written_bytes);
  void SetSuspended(bool suspended);

  // Takes the work since the last call as spread evenly over the time since.
  void Settle();
  Reading Read() const;

 private:
  const Chip& chip_;
  const Engine& engine_;
  const EnergyPrices prices_;
  double base_watts_;
  double unsettled_pj_ = 0;
  SimTime settled_at_;
  Reading settled_;
};

}  // namespace accelstat
