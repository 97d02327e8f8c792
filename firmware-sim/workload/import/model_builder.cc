#include "firmware-sim/workload/import/model_builder.h"

#include <algorithm>
#include <utility>

#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr size_t kMaxModelNameBytes = 256;
constexpr size_t kMaxOpsShown = 20;

// Converters join the names of fused ops with ';'.
std::string ShortName(std::string name) {
  if (name.size() > kMaxModelNameBytes) name = name.substr(0, name.find(';', 1));
  return EndOfName(name, kMaxModelNameBytes);
}

void AddTraffic(const Shape& shape, uint64_t& bytes) {
  bytes = std::min(bytes + static_cast<uint64_t>(Elements(shape)), kMaxNetworkMacs);
}

// A file's stored shapes need not agree with each other.
bool Fits(const Window& window, const Layer& layer) {
  uint64_t pixels = window.batch, taps = window.channels;
  for (const WindowAxis& axis : window.axes) {
    pixels = SaturatingProduct(pixels, axis.outputs);
    taps = SaturatingProduct(taps, axis.taps);
  }
  return pixels == layer.m && taps > 0 && layer.k % taps == 0;
}

}  // namespace

std::string EndOfName(std::string_view name, size_t max_bytes) {
  if (name.size() <= max_bytes) return std::string(name);
  name.remove_prefix(name.size() - (max_bytes - 3));
  while (!name.empty() && (name.front() & 0xC0) == 0x80) name.remove_prefix(1);  // Within UTF-8.
  return fmt::format("...{}", name);
}

ModelBuilder::ModelBuilder(std::string format, Dims& dims)
    : dims_(dims), facts_{.format = std::move(format)} {}

int64_t ModelBuilder::Size(const std::string& name) {
  if (const auto known = facts_.dims.find(name); known != facts_.dims.end()) return known->second;
  const std::optional<int64_t> value = dims_.Find(name);
  if (!value) missing_dims_.push_back(name);
  return facts_.dims[name] = value.value_or(1);
}

int64_t ModelBuilder::SizeOr(const std::string& name, int64_t stored) {
  if (dims_.Find(name)) return Size(name);
  Warn(fmt::format("the size {} is dynamic and taken as the stored {}; --dim {}=N sets it",
                   Quote(name), stored, name));
  return facts_.dims[name] = stored;
}

int64_t ModelBuilder::Batch(const std::string& name) {
  if (const auto known = facts_.dims.find(name); known != facts_.dims.end()) return known->second;
  std::optional<int64_t> value = dims_.Find(name);
  if (!value) value = dims_.Find("batch");
  if (!value) facts_.assumed_batch.push_back(name);
  return facts_.dims[name] = value.value_or(1);
}

absl::Status ModelBuilder::CheckDims() const {
  return missing_dims_.empty() ? absl::OkStatus() : MissingDims(missing_dims_);
}

ActivationId ModelBuilder::AddInput(std::string name, Shape shape) {
  AddTraffic(shape, network_.input_bytes);
  facts_.inputs.push_back({ShortName(std::move(name)), std::move(shape)});
  return graph_.AddInput(facts_.inputs.back().shape);
}

void ModelBuilder::AddOutput(ActivationId id, const Shape& shape) {
  AddTraffic(shape, network_.output_bytes);
  graph_.NoteOutput(id);
}

ActivationId ModelBuilder::AddOp(OpGraph::Op op, const std::vector<Shape>& outputs) {
  op.name = ShortName(std::move(op.name));
  op.first_layer = std::exchange(layers_in_ops_, layers_.size());
  op.end_layer = layers_.size();
  weight_bits_ = 8;
  return graph_.AddOp(std::move(op), outputs);
}

absl::Status ModelBuilder::AddLayer(Layer layer) {
  if (layer.m == 0 || layer.n == 0 || layer.k == 0 || layer.repeats == 0) {
    has_empty_layers_ = true;
    return absl::OkStatus();
  }
  layer.name = ShortName(std::move(layer.name));
  if (layer.name.empty()) layer.name = fmt::format("layer{}", layers_.size() + 1);
  layer.m_floor = layer.m;
  layer.input_elements = std::max<uint64_t>(layer.input_elements, 1);
  layer.weight_sets = std::min(layer.weight_sets, layer.repeats);
  if (layer.window && !Fits(*layer.window, layer)) layer.window.reset();
  const LayerFacts facts{.weight_bits = layer.weight_sets > 0 ? weight_bits_ : uint8_t{8}};
  ACCEL_TRY(layers_.Add(std::move(layer)));
  facts_.layers.push_back(facts);
  return absl::OkStatus();
}

absl::StatusOr<Shape> ModelBuilder::AddMatMul(std::string name, Shape a, Shape b, bool b_is_weights,
                                              uint64_t times) {
  const bool one_row = a.size() == 1, one_column = b.size() == 1;
  if (one_row) a.insert(a.begin(), 1);
  if (one_column) b.push_back(1);
  if (a.empty() || b.empty() || a.back() != b[b.size() - 2]) {
    return Invalid("the shapes {} and {} cannot be multiplied", ShapeText(a), ShapeText(b));
  }
  const int64_t rows = a[a.size() - 2];
  const Shape matrices(b.begin(), b.end() - 2);
  ACCEL_ASSIGN(Shape result, Broadcast({a.begin(), a.end() - 2}, matrices));
  const auto size = [](int64_t value) { return static_cast<uint64_t>(value); };
  // The rows that meet the same matrix of B stream past it together.
  const uint64_t repeats = size(Elements(matrices));
  const uint64_t sharing = size(Elements(result)) / std::max<uint64_t>(repeats, 1);
  const uint64_t elements = size(Elements(a) + (b_is_weights ? 0 : Elements(b)));
  ACCEL_TRY(AddLayer({.name = std::move(name),
                      .m = SaturatingProduct(size(rows), sharing),
                      .n = size(b.back()),
                      .k = size(a.back()),
                      .input_elements = SaturatingProduct(elements, times),
                      .repeats = SaturatingProduct(repeats, times),
                      .weight_sets = b_is_weights ? repeats : 0}));
  if (!one_row) result.push_back(rows);
  if (!one_column) result.push_back(b.back());
  ACCEL_TRY(CheckShape(result));
  return result;
}

void ModelBuilder::AddWeights(const std::string& tensor, uint64_t stored_bytes) {
  if (weights_.insert(tensor).second) facts_.weight_bytes += stored_bytes;
}

void ModelBuilder::NoteUnmodelled(const std::string& op) { ++facts_.unmodelled_ops[ShortName(op)]; }

absl::StatusOr<Network> ModelBuilder::Finish() && {
  ACCEL_TRY(CheckDims());
  const std::string unmodelled = OpCountsText(facts_.unmodelled_ops);
  if (layers_.size() == 0) {
    if (has_empty_layers_) return Invalid("has no work to simulate, because a size is 0");
    return Invalid("has no convolution or matrix product that can be simulated{}",
                   unmodelled.empty() ? "" : "; not modelled: " + unmodelled);
  }
  std::vector<std::string>& warnings = network_.warnings = std::move(warnings_).Take();
  if (!unmodelled.empty()) {
    warnings.push_back("the work of these ops is not modelled, and not counted: " + unmodelled);
  }
  if (const std::vector<std::string>& batch = facts_.assumed_batch; !batch.empty()) {
    warnings.push_back(
        fmt::format("the batch size {} is dynamic and taken as 1; --dim batch=N sets it",
                    Quote(batch.front())));
  }
  network_.layers = std::move(layers_).Take();
  graph_.FindCut(facts_);
  graph_.FindRooms(network_.layers, facts_);
  network_.model = std::move(facts_);
  return std::move(network_);
}

std::string OpCountsText(const OpCounts& ops) {
  return JoinFirst(ops, kMaxOpsShown, ", ", [](const auto& op) {
    return (op.second > 1 ? fmt::format("{} x ", op.second) : "") + Printable(op.first);
  });
}

}  // namespace accelstat
