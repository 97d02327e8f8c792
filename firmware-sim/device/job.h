#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "firmware-sim/device/probe_unit.h"
#include "firmware-sim/engine/engine.h"
#include "firmware-sim/workload/network.h"
#include "proto/abi/priority.h"

namespace accelstat {

// One inference, shared by its submitter and the scheduler until `on_end` is called.
struct Job {
  int32_t uid = 0;
  uint32_t tag = 0;  // Its context's.
  std::shared_ptr<const Network> network;
  uint64_t weights_id = 0;  // Jobs with the same id share weights in the cache.
  Priority priority = Priority::kNormal;
  bool all_clusters = false;
  bool from_client = false;
  std::function<void(const Job&)> on_end;
  std::shared_ptr<ProbeUnit> probes;  // Its context's, if that is traced.
  std::vector<uint64_t> probe_values;

  // Progress, which a preemption keeps.
  SimTime arrived = 0;
  size_t layer = 0;
  uint64_t folds_done = 0;
  uint64_t fold_cycles_done = 0;  // Of folds that come in pieces.
  uint64_t cycles = 0;
  uint64_t earlier_weights = 0;  // Bytes, of the layers that have ended.
  uint64_t load_left = 0;        // Bytes of the current layer's weights.
  SimTime load_time = 0;
  SimTime stream_left = 0;
  SimTime link_left = 0;   // Of the input from the host, or of the output to it.
  SimTime layer_time = 0;  // Spent computing and streaming the current layer.
  bool begun = false;
  std::optional<bool> cache_hit;  // Known once the current layer has begun.
  std::optional<uint32_t> preempted_on;
  bool saved = false;  // Its context was saved to memory, and must be restored.
  bool cancelled = false;

  // Summed over the clusters that it holds.
  SimTime held = 0;
  SimTime computed = 0;
  SimTime waited = 0;  // On its own transfers, and not yet charged.
};

}  // namespace accelstat
