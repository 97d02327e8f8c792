#include "firmware-sim/workload/import/onnx/onnx.h"

#include "firmware-sim/workload/import/onnx/symbols.h"
#include "firmware-sim/workload/import/onnx/walker.h"
#include "firmware-sim/workload/import/onnx/wire.h"

namespace accelstat {

absl::StatusOr<Network> ReadOnnx(const ModelFile& file, Dims& dims) {
  using namespace onnx_import;
  onnx::ModelProto model;
  ACCEL_TRY(ParseWithoutWeights(file, model));

  ModelBuilder builder("onnx", dims);
  Symbols symbols(builder, dims);
  ACCEL_ASSIGN(const std::vector<Tensor> inputs, symbols.BindInputs(RealInputs(model.graph())));
  Walker walker(model, builder, symbols);
  ACCEL_ASSIGN(const std::vector<Tensor> outputs, walker.Run(inputs));
  for (const Tensor& output : outputs) {
    builder.AddOutput(output.id, output.shape.value_or(Shape{0}));
  }

  absl::StatusOr<Network> network = std::move(builder).Finish();
  if (network.ok() || walker.first_omission().empty()) return network;
  // With no layer left there are no warnings either, so the error must give the cause.
  return Invalid("{}; {}", Message(network.status()), walker.first_omission());
}

}  // namespace accelstat
