// The time of one inference on a chip. `accelctl sim` adds it up, and the simulated firmware lives
// through it.
//
// A chip with DRAM loads a layer's weights unless they are cached, and then streams its input and
// output beside the folds. A chip with a host link keeps activations, and streams the weights.
#pragma once

#include <vector>

#include "firmware-sim/model/array_sim.h"

namespace accelstat {

// With a host link, a network's first weights, in the order of its layers, stay in the cache. The
// others are sent again whenever they are needed.
struct WeightSplit {
  uint64_t cached_bytes = 0;
  uint64_t streamed_bytes = 0;  // In each inference.
};

// `earlier_bytes` are the weights of the layers before this one.
WeightSplit SplitWeights(const Layer& layer, uint64_t earlier_bytes, uint64_t cache_bytes);

// With DRAM, for a layer that is not cached. What outgrows the cache comes again for each step.
uint64_t LoadedWeightBytes(const Layer& layer, uint64_t cache_bytes);

uint64_t InputNs(const Chip& chip, const Network& network);
uint64_t OutputNs(const Chip& chip, const Network& network);

// Of one layer or of several. What moves beside the folds counts only as far as it outlasts them.
struct LayerTime {
  WeightSplit weights;
  uint64_t compute_ns = 0;
  PerOperand<uint64_t> wait_ns{};
  std::optional<Operand> bound;  // Nothing for compute. Of several, what bounds most of their time.

  uint64_t total_ns() const {
    return compute_ns + wait_ns[kIfmap] + wait_ns[kFilter] + wait_ns[kOfmap];
  }
};

// A warm inference at the chip's top frequency: the third in a row, which finds the cache filled.
struct Latency {
  std::vector<LayerTime> layers;
  LayerTime all;  // With a host link, it has the network's input and output too.
  uint64_t overhead_ns = 0;
  uint64_t throttled_ns = 0;
  uint64_t hot_ns = 0;         // What `throttled_ns` rises to if inferences go on back to back.
  uint64_t cache_fill_ns = 0;  // What an inference that finds the cache cold takes besides.

  uint64_t total_ns() const { return all.total_ns() + overhead_ns + throttled_ns; }
  uint64_t sustained_ns() const { return total_ns() - throttled_ns + hot_ns; }
};

// `result` must be this network's, on `array`. If that has a bandwidth, its ports take the place of
// the chip's cache and DMA.
Latency EstimateLatency(const Chip& chip, const Network& network, const ArrayShape& array,
                        const ArrayResult& result);

}  // namespace accelstat
