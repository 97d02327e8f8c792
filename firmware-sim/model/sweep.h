// Runs one network on many designs, and finds those that no other beats.
#pragma once

#include "firmware-sim/model/array_sim.h"
#include "firmware-sim/model/energy.h"

namespace accelstat {

struct SweepPoint {
  ArrayShape array;
  ArrayUsage usage;
  double energy_pj = 0;
  // No other design is better in cycles or energy without being worse in the other.
  bool unbeaten = false;
};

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
