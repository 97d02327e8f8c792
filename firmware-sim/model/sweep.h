// Runs one network on many designs, and finds those that no other beats.
#pragma once

#include "firmware-sim/model/array_sim.h"
#include "firmware-sim/model/energy.h"

namespace accelstat {

struct SweepPoint {
  ArrayShape array;
  ArrayUsage usage;
  double energy_pj = 0;
  // No other design is better in cycles, energy or size without being worse in another of them.
  bool unbeaten = false;
};

// A rough measure of area: the SRAMs' KB, and 128 bytes for each processing element. Without SRAM
// sizes it is the array's alone.
double SizeKb(const ArrayShape& array);

struct SweepOptions {
  FoldModel model = FoldModel::kScaleSim;
  EnergyTable energy;
  size_t threads = 1;
  // Gets the layers done, over all designs. Calls come from any thread, one at a time.
  std::function<void(size_t)> progress;
};

// In the order of `designs`. Nothing runs if one of them is past a limit.
absl::StatusOr<std::vector<SweepPoint>> Sweep(const Network& network,
                                              const std::vector<ArrayShape>& designs,
                                              const SweepOptions& options);

// The points by cycles, and by energy where those are equal.
std::vector<const SweepPoint*> FastestFirst(const std::vector<SweepPoint>& points);

}  // namespace accelstat
