#include "tools/accelctl/sim/model_report.h"

#include "firmware-sim/workload/import/model_builder.h"
#include "tools/accelctl/network_input.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {
namespace {

constexpr size_t kMaxLabelBytes = 48;
constexpr size_t kMaxInputsShown = 6;

std::string InputsText(const std::vector<ModelInput>& inputs) {
  return JoinFirst(inputs, kMaxInputsShown, ", ", [](const ModelInput& input) {
    return fmt::format("{} {}", Printable(input.name), ShapeText(input.shape));
  });
}

}  // namespace

std::string ModelText(const Network& network, uint64_t macs) {
  if (!network.model) return "";
  const ModelFacts& model = *network.model;
  std::string text = fmt::format(
      "input         {}{}\n"
      "work          {} layer{}, {} multiply-accumulates\n"
      "weights       {} bytes as stored\n",
      InputsText(model.inputs), model.assumed_batch.empty() ? "" : " (a dynamic batch, taken as 1)",
      network.layers.size(), network.layers.size() == 1 ? "" : "s", macs, model.weight_bytes);
  if (!model.unmodelled_ops.empty()) {
    text += fmt::format("not modelled  {}\n", OpCountsText(model.unmodelled_ops));
  }
  return text;
}

std::string LayerLabel(const Network& network, size_t index) {
  const std::string_view name = network.layers[index].name;
  if (!network.model) return std::string(name);
  // TFLite joins the names of fused ops with ';'.
  return EndOfName(name.substr(0, name.find(';', 1)), kMaxLabelBytes);
}

void PrintCompiledModel(const std::string& path, const CompiledModel& model, bool json) {
  if (json) {
    PrintJson({{"network", path},
               {"format", "tflite"},
               {"compiled", true},
               {"inputs", ModelInputsJson(model.inputs)},
               {"cached_weight_bytes", model.cached_weight_bytes},
               {"streamed_weight_bytes", model.streamed_weight_bytes},
               {"instruction_bytes", model.instruction_bytes},
               {"input_bytes", model.input_bytes},
               {"output_bytes", model.output_bytes},
               {"host_ops", OpCountsJson(model.host_ops)}});
    return;
  }
  fmt::print(
      "{}, compiled for the Edge TPU\n\n"
      "input             {}\n"
      "cached weights    {} bytes, sent once\n"
      "streamed weights  {} bytes in each inference\n"
      "other traffic     {} bytes of instructions, {} of input and {} of output in each inference\n"
      "ops on the host   {}\n",
      Printable(path), InputsText(model.inputs), model.cached_weight_bytes,
      model.streamed_weight_bytes, model.instruction_bytes, model.input_bytes, model.output_bytes,
      model.host_ops.empty() ? "none" : OpCountsText(model.host_ops));
}

}  // namespace accelstat
