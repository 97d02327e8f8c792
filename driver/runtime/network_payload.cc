#include "driver/runtime/network_payload.h"

namespace accelstat {

absl::StatusOr<NetworkPayload> PackNetwork(const NetworkHeader& header,
                                           const accel::v1::LoadNetworkRequest& request) {
  const NetworkDetails whole{header.network, request.input_bytes(), request.output_bytes()};
  ACCEL_TRY(CheckDetails(whole));
  bool detailed = whole.input_bytes != 0 || whole.output_bytes != 0;
  std::vector<LayerShape> shapes;
  std::vector<LayerDetails> details;
  NetworkPayload payload;
  for (const accel::v1::Layer& layer : request.layers()) {
    const LayerDetails detail{std::max(layer.repeats(), 1u),
                              layer.has_weight_sets() ? layer.weight_sets() : 1,
                              std::max(layer.output_depth(), 1u)};
    const uint64_t rows = uint64_t{layer.m()} * detail.repeats;
    if (const absl::Status status = CheckDetails(detail, rows, layer.k()); !status.ok()) {
      return At(fmt::format("layer {}", shapes.size()), status);
    }
    const uint64_t input = layer.input_bytes() != 0 ? layer.input_bytes() : rows * layer.k();
    if (layer.weight_bits() > 8)
      return Invalid("layer {}: weight_bits must be at most 8", shapes.size());
    const Placement placement{static_cast<uint8_t>(layer.weight_bits()), layer.input_on_chip(),
                              layer.output_on_chip()};
    shapes.push_back({static_cast<uint32_t>(rows), layer.n(), layer.k(), placement, input});
    details.push_back(detail);
    detailed =
        detailed || detail.repeats != 1 || detail.weight_sets != 1 || detail.output_depth != 1;
    payload.bytes.Add(placement.WeightBytes(uint64_t{layer.k()} * layer.n() * detail.weight_sets),
                      input, rows * layer.n() * detail.output_depth);
  }
  ACCEL_TRY(CheckLayers(shapes));
  payload.layers = MakePayload(header, shapes);
  if (detailed) payload.details = MakePayload(whole, details);
  return payload;
}

}  // namespace accelstat
