// Runs a network on a systolic array, layer by layer.
#pragma once

#include <functional>
#include <vector>

#include "firmware-sim/engine/timeline.h"
#include "firmware-sim/model/array_usage.h"
#include "firmware-sim/workload/network.h"

namespace accelstat {

inline constexpr uint64_t kMaxFolds = 1'000'000'000;
inline constexpr uint64_t kMaxWalkedReads = 1'000'000'000'000;
// Past so many folds and transfers a timeline shows only the layers: each takes about 350 bytes.
inline constexpr uint64_t kMaxTracedFolds = 1'000'000;

struct ArrayResult {
  std::vector<ArrayUsage> layers;
  ArrayUsage total;
};

// The size of a run, as far as it is known before it starts.
struct ArrayWork {
  uint64_t folds = 0;
  uint64_t most_transfers = 0;  // 0 if the bandwidth has no limit.

  bool traced_in_detail() const { return folds + most_transfers <= kMaxTracedFolds; }
};

// Both give an error if the run would be past a limit.
absl::StatusOr<ArrayWork> MeasureWork(const Network& network, const ArrayShape& array,
                                      FoldModel model);
absl::StatusOr<uint64_t> CountFolds(const Network& network, const ArrayShape& array,
                                    FoldModel model);

// `progress` is called every few milliseconds with the folds done.
absl::StatusOr<ArrayResult> SimulateArray(const Network& network, const ArrayShape& array,
                                          FoldModel model, Timeline* timeline = nullptr,
                                          const std::function<void(uint64_t)>& progress = {});

// A layer of a network that MeasureWork has passed. It costs the same alone as after others.
ArrayUsage SimulateLayer(const Layer& layer, const ArrayShape& array, FoldModel model);

}  // namespace accelstat
