#include "firmware-sim/model/latency.h"

#include <algorithm>
#include <map>

#include "firmware-sim/workload/scenario.h"
#include "proto/base/time.h"

namespace accelstat {
namespace {

uint64_t NsOfCycles(const Chip& chip, uint64_t cycles) {
  return static_cast<uint64_t>((__uint128_t{cycles} * 1'000'000 + chip.frequencies_khz.back() - 1) /
                               chip.frequencies_khz.back());
}

// Each step of a recurrent layer needs the same weights again.
uint64_t UsesOfWeights(const Layer& layer) {
  return layer.repeats / std::max<uint64_t>(layer.weight_sets, 1);
}

void WaitBesideFolds(Operand operand, uint64_t ns, LayerTime& time) {
  if (ns <= time.compute_ns) return;
  time.wait_ns[operand] = ns - time.compute_ns;
  time.bound = operand;
}

// The cache drops the layer that was used longest ago, which is the one that is needed next. So it
// helps only if it holds all the layers that are not too large for it alone.
bool CacheHoldsAll(const Chip& chip, const Network& network) {
  uint64_t bytes = 0;
  for (const Layer& layer : network.layers) {
    if (layer.weight_bytes() <= chip.cache_bytes) bytes += layer.weight_bytes();
  }
  return bytes <= chip.cache_bytes;
}

void WaitForDram(const Chip& chip, const ArrayUsage& usage, LayerTime& time) {
  const auto bytes_of = [&usage](Operand operand) { return usage.operands[operand].dram_bytes; };
  const Operand larger = bytes_of(kIfmap) >= bytes_of(kOfmap) ? kIfmap : kOfmap;
  WaitBesideFolds(larger, chip.TransferNs(bytes_of(larger)), time);
  const uint64_t load_ns = chip.TransferNs(time.weights.streamed_bytes);
  if (load_ns > time.total_ns()) time.bound = kFilter;
  time.wait_ns[kFilter] = load_ns;
}

// A layer's waits are put down to its busiest port.
void WaitForPorts(const Chip& chip, const ArrayUsage& usage, LayerTime& time) {
  time.weights.streamed_bytes = usage.operands[kFilter].dram_bytes;
  time.wait_ns[usage.busiest_port()] = NsOfCycles(chip, usage.cycles) - time.compute_ns;
  time.bound = usage.bound();
}

// Computing heats a chip, and a share of all time cools it. Past its limit, it stalls to cool.
uint64_t ThrottledNs(const Chip& chip, const Latency& latency, uint64_t& heat_ns) {
  const uint64_t percent = DeviceSettings().sustained_power_percent;
  const auto cool = [&](uint64_t ns) { heat_ns -= std::min(heat_ns, ns * percent / 100); };
  uint64_t stalled_ns = 0;
  for (const LayerTime& layer : latency.layers) {
    cool(layer.wait_ns[kFilter]);
    heat_ns += layer.compute_ns / chip.clusters;
    cool(layer.compute_ns);
    stalled_ns += (heat_ns - std::min(heat_ns, chip.heat_limit_ns)) * 100 / percent;
    heat_ns = std::min(heat_ns, chip.heat_limit_ns);
    cool(layer.wait_ns[kIfmap] + layer.wait_ns[kOfmap]);
  }
  cool(latency.overhead_ns);
  return stalled_ns;
}

void Throttle(const Chip& chip, Latency& latency) {
  if (chip.heat_limit_ns == kMaxDurationNs) return;
  uint64_t heat_ns = 0;
  for (int run = 0; run < 3; ++run) latency.throttled_ns = ThrottledNs(chip, latency, heat_ns);
  heat_ns = chip.heat_limit_ns;
  for (int run = 0; run < 3; ++run) latency.hot_ns = ThrottledNs(chip, latency, heat_ns);
}

}  // namespace

WeightSplit SplitWeights(const Layer& layer, uint64_t earlier_bytes, uint64_t cache_bytes) {
  const uint64_t room = cache_bytes - std::min(cache_bytes, earlier_bytes);
  const uint64_t cached = std::min(room, layer.weight_elements());
  return {cached, (layer.weight_elements() - cached) * UsesOfWeights(layer)};
}

uint64_t LoadedWeightBytes(const Layer& layer, uint64_t cache_bytes) {
  const uint64_t kept = std::min(layer.weight_bytes(), cache_bytes);
  return kept + (layer.weight_bytes() - kept) * UsesOfWeights(layer);
}

uint64_t InputNs(const Chip& chip, const Network& network) {
  return NsToMove(network.InputBytes(), chip.link_in_mb_per_s);
}

uint64_t OutputNs(const Chip& chip, const Network& network) {
  const uint64_t rate = chip.link_out_mb_per_s > 0 ? chip.link_out_mb_per_s : chip.link_in_mb_per_s;
  return NsToMove(network.OutputBytes(), rate);
}

Latency EstimateLatency(const Chip& chip, const Network& network, const ArrayShape& array,
                        const ArrayResult& result) {
  Latency latency{.overhead_ns = chip.link_overhead_ns};
  LayerTime& all = latency.all;
  std::map<std::optional<Operand>, uint64_t> ns_by_bound = {{std::nullopt, 0}};
  if (chip.has_host_link()) {
    all.wait_ns = {InputNs(chip, network), 0, OutputNs(chip, network)};
    ns_by_bound[kFilter] = latency.total_ns();  // It is all one link.
  }
  const bool holds_all = CacheHoldsAll(chip, network);
  for (size_t i = 0; i < network.layers.size(); ++i) {
    const Layer& layer = network.layers[i];
    const ArrayUsage& usage = result.layers[i];
    LayerTime& time = latency.layers.emplace_back();
    time.compute_ns = NsOfCycles(chip, usage.compute_cycles());
    if (chip.has_host_link()) {
      time.weights = SplitWeights(layer, all.weights.cached_bytes, chip.cache_bytes);
      WaitBesideFolds(kFilter, NsToMove(time.weights.streamed_bytes, chip.link_in_mb_per_s), time);
    } else if (array.has_bandwidth()) {
      WaitForPorts(chip, usage, time);
    } else {
      const bool cached = holds_all && layer.weight_bytes() <= chip.cache_bytes;
      (cached ? time.weights.cached_bytes : time.weights.streamed_bytes) =
          LoadedWeightBytes(layer, chip.cache_bytes);
      WaitForDram(chip, usage, time);
    }
    all.weights.cached_bytes += time.weights.cached_bytes;
    all.weights.streamed_bytes += time.weights.streamed_bytes;
    all.compute_ns += time.compute_ns;
    for (const Operand operand : kOperands) all.wait_ns[operand] += time.wait_ns[operand];
    ns_by_bound[time.bound] += time.total_ns();
  }
  all.bound = std::ranges::max_element(ns_by_bound, {}, [](const auto& entry) {
                return entry.second;
              })->first;
  // A port that only just outlasts the folds is not what holds the network back.
  if (5 * all.compute_ns > 4 * latency.total_ns()) all.bound.reset();
  Throttle(chip, latency);
  latency.cache_fill_ns = NsToMove(all.weights.cached_bytes, chip.weights_mb_per_s());
  return latency;
}

}  // namespace accelstat
