#include "firmware-sim/workload/import/tflite/tflite.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "firmware-sim/workload/import/tflite/compiled.h"
#include "firmware-sim/workload/import/tflite/walker.h"
#include "proto/base/text.h"

namespace accelstat {
namespace tflite_import {
namespace {

// What comes before ".AXIS" in the name of an input's dynamic size.
std::string SizePrefix(const std::string& name, size_t index, std::set<std::string>& taken) {
  constexpr size_t kMaxBytes = 48;
  const bool typable = !name.empty() && name.size() <= kMaxBytes && name[0] != '-' &&
                       name.find_first_not_of(
                           "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:/-") ==
                           std::string::npos;
  return typable && taken.insert(name).second ? name : fmt::format("input:{}", index);
}

absl::StatusOr<std::vector<Value>> AddInputs(const Subgraph& graph, ModelBuilder& builder) {
  // The one axis of a vector, such as a waveform, is a batch only beside an input that has one.
  const bool batched = std::ranges::any_of(graph.inputs, [&](int64_t input) {
    const Tensor& tensor = graph.tensors[input];
    return tensor.stored.shape.size() > 1 && tensor.dynamic(0);
  });
  std::vector<Value> values;
  std::set<std::string> prefixes;
  for (const int64_t input : graph.inputs) {
    const Tensor& tensor = graph.tensors[input];
    const std::string prefix = SizePrefix(tensor.name, values.size(), prefixes);
    Shape shape = tensor.stored.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!tensor.dynamic(axis)) continue;
      const std::string name = fmt::format("{}.{}", prefix, axis);
      if (axis == 0 && batched) {
        shape[axis] = builder.Batch("batch");
      } else {
        shape[axis] = shape[axis] > 1 ? builder.SizeOr(name, shape[axis]) : builder.Size(name);
      }
    }
    ACCEL_TRY(At("input " + Quote(tensor.name), CheckShape(shape)));
    values.push_back({.sizes = Sizes(shape),
                      .resized = shape != tensor.stored.shape,
                      .id = builder.AddInput(tensor.name, shape)});
  }
  ACCEL_TRY(builder.CheckDims());
  return values;
}

absl::StatusOr<Network> ReadNetwork(GraphFile& file, const Subgraph& graph, Dims& dims) {
  ModelBuilder builder("tflite", dims);
  if (file.signatures() > 1) {
    builder.Warn(
        fmt::format("has {} signatures, and only the first subgraph is read", file.signatures()));
  }
  ACCEL_ASSIGN(const std::vector<Value> inputs, AddInputs(graph, builder));
  const absl::StatusOr<std::vector<Value>> values = Walker(file).Walk(graph, inputs, {builder});
  ACCEL_TRY(file.reader().source().status());
  if (!values.ok()) return Invalid("{}", Message(values.status()));

  const bool has_custom_op =
      std::ranges::any_of(graph.operators, [](const Operator& op) { return op.code->custom; });
  for (const int64_t output : std::set(graph.outputs.begin(), graph.outputs.end())) {
    const absl::StatusOr<Sizes>& sizes = (*values)[output].sizes;
    const Tensor& tensor = graph.tensors[output];
    builder.AddOutput((*values)[output].id, sizes.ok() ? sizes->shape : tensor.stored.shape);
    // The outputs of a custom post-processor never have a rule, and its name is warned of already.
    if (sizes.ok() || has_custom_op) continue;
    builder.Warn(fmt::format("{} is taken as the stored {}: {}", Quote(tensor.name),
                             ShapeText(tensor.stored.shape), Message(sizes.status())));
  }
  return std::move(builder).Finish();
}

}  // namespace
}  // namespace tflite_import

absl::StatusOr<std::variant<Network, CompiledModel>> ReadTflite(const ModelFile& file, Dims& dims) {
  using namespace tflite_import;
  FileSource source(file);
  if (file.size < 8 || source.ReadText({4, 4}) != "TFL3") {
    ACCEL_TRY(source.status());
    return Invalid("is not a TFLite model: bytes 4 to 7 are not TFL3");
  }
  GraphFile graphs(source);
  ACCEL_ASSIGN(const Subgraph* graph, graphs.Load(0));
  if (IsCompiled(*graph)) return ReadCompiled(source, *graph);
  return ReadNetwork(graphs, *graph, dims);
}

}  // namespace accelstat
