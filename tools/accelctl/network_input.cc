#include "tools/accelctl/network_input.h"

#include "firmware-sim/workload/import/model_builder.h"
#include "proto/base/size.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {

void DeclareDimOption(Options& options, NetworkOptions& target) {
  options.Each(
      "--dim", "NAME=N",
      [&target](const std::string& text) { return ParseDims(text, target.dims); },
      "Set a symbolic size of the network; may be repeated");
}

void DeclareTrafficOptions(Options& options, NetworkOptions& target) {
  const auto parse = [](const std::string& text) {
    return ParseBytesWithin(text, 1, kMaxNetworkMacs);
  };
  options.Parsed("--input-bytes", "SIZE", target.input_bytes, parse,
                 "What the host sends in an inference, on a chip with a host link such as coral");
  options.Parsed("--output-bytes", "SIZE", target.output_bytes, parse,
                 "What the host gets back. A model file tells both itself");
}

absl::StatusOr<Network> LoadNetworkAndWarn(const std::string& name, const NetworkOptions& options) {
  ACCEL_ASSIGN(Network network, LoadNetwork(name, "", options));
  for (const std::string& warning : network.warnings) Warn(warning);
  return network;
}

absl::StatusOr<const Chip*> ChipOf(const accel::v1::Device& device) {
  return ChipFromStored(device.has_chip_file() ? device.chip_file() : device.chip());
}

std::string HostOpsText(const Network& network) {
  return network.model && network.model->is_cut ? OpCountsText(network.model->cut.host_ops) : "";
}

JsonValue OpCountsJson(const OpCounts& ops) {
  return JsonArray(ops, [](const auto& op) -> JsonValue {
    return {{"op", op.first}, {"count", op.second}};
  });
}

JsonValue ModelInputsJson(const std::vector<ModelInput>& inputs) {
  return JsonArray(inputs, [](const ModelInput& input) -> JsonValue {
    return {{"name", input.name}, {"shape", input.shape}};
  });
}

void AddNetworkFacts(const Network& network, JsonValue& json) {
  json["warnings"] = network.warnings;
  if (!network.model) return;
  const ModelFacts& model = *network.model;
  json["format"] = model.format;
  json["inputs"] = ModelInputsJson(model.inputs);
  json["dims"] = model.dims;
  json["assumed_batch"] = !model.assumed_batch.empty();
  json["weight_bytes"] = model.weight_bytes;
  json["eight_bit"] = model.eight_bit;
  json["unmodelled_ops"] = OpCountsJson(model.unmodelled_ops);
  if (model.is_cut) json["host_ops"] = OpCountsJson(model.cut.host_ops);
}

}  // namespace accelstat
