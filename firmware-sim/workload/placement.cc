#include "firmware-sim/workload/placement.h"

#include <utility>

#include "firmware-sim/workload/import/model_builder.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

void KeepChipsPart(ModelFacts& facts, Network& network) {
  std::vector<Layer> all = std::exchange(network.layers, {});
  for (size_t i = 0; i < all.size(); ++i) {
    if (!facts.layers[i].on_host) network.layers.push_back(std::move(all[i]));
  }
  // 0 would stand for "not known".
  network.input_bytes = std::max<uint64_t>(facts.cut.input_bytes, 1);
  network.output_bytes = std::max<uint64_t>(facts.cut.output_bytes, 1);
  facts.is_cut = true;
}

}  // namespace

Layer PlacedLayer(const Network& network, size_t index, uint64_t room_bytes) {
  Layer layer = network.layers[index];
  if (!network.model) return layer;
  const LayerFacts& facts = network.model->layers[index];
  layer.placement = {.weight_bits = facts.weight_bits,
                     .input_on_chip = facts.input_room <= room_bytes,
                     .output_on_chip = facts.output_room <= room_bytes};
  layer.arriving_bytes = 0;
  layer.arriving_bytes =
      facts.unread_bytes - std::min(facts.unread_bytes, layer.dram_input_bytes());
  if (index + 1 == network.layers.size()) layer.leaving_bytes = network.output_bytes;
  return layer;
}

Layer AsSent(Layer layer) {
  if (layer.arriving_bytes == 0) return layer;
  layer.input_elements = layer.dram_input_bytes();
  layer.arriving_bytes = layer.placement.input_on_chip = 0;
  return layer;
}

Network WithinRoom(Network network, uint64_t room_bytes) {
  for (size_t i = 0; i < network.layers.size(); ++i) {
    network.layers[i] = PlacedLayer(network, i, room_bytes);
  }
  return network;
}

void ApplyOptions(const NetworkOptions& options, Network& network) {
  if (options.chip != nullptr && !options.chip->has_host_link()) {
    network = WithinRoom(std::move(network), options.chip->activation_bytes());
    return;
  }
  if (options.chip != nullptr && network.model) KeepChipsPart(*network.model, network);
  if (options.input_bytes > 0) network.input_bytes = options.input_bytes;
  if (options.output_bytes > 0) network.output_bytes = options.output_bytes;
}

absl::Status CheckRunsOnChip(const Network& network) {
  if (!network.layers.empty() || !network.model) return absl::OkStatus();
  return Invalid("{}: this chip would leave every layer to its host, with these ops: {}",
                 Printable(network.name), OpCountsText(network.model->cut.host_ops));
}

}  // namespace accelstat
