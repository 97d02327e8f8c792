#include "firmware-sim/workload/import/tflite/layer_rules.h"

#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "tflite/schema_generated.h"

namespace accelstat::tflite_import {
namespace {

using Slots = std::vector<size_t>;  // Places among an operator's inputs.

// A layer's sizes. Each of `sets` matrices of weights is used `steps` times.
struct Work {
  int64_t m, k, n;
  int64_t sets = 1;
  int64_t steps = 1;
  int64_t output_depth = 1;

  bool operator==(const Work&) const = default;
};

const std::string& OutputName(const Node& node) {
  return node.graph.tensors[node.op.outputs[0]].name;
}

// The pixels of a shape whose last axis is the channels.
int64_t Pixels(const Shape& shape) { return Elements(std::span(shape).first(shape.size() - 1)); }

// Notes an operand's type, and its bytes if it is stored. Returns whether it is stored.
bool NoteOperand(const Node& node, const Tally& tally, size_t slot) {
  const int64_t index = node.op.inputs[slot];
  if (!node.graph.tensors[index].eight_bit()) tally.builder.NoteNotEightBit();
  const Tensor* stored = node.values[index].constant;
  if (stored == nullptr) return false;
  tally.builder.NoteWeightBits(stored->bits());
  tally.builder.AddWeights(std::to_string(stored->id), stored->dense_bytes());
  return true;
}

absl::Status AddWork(const Node& node, const Tally& tally, std::string name, const Work& work,
                     uint64_t data_elements, const Slots& weights,
                     std::optional<Window> window = {}) {
  bool stored = false;
  for (const size_t slot : weights) {
    if (NoteOperand(node, tally, slot)) {
      stored = true;
    } else {
      data_elements += Elements(node.ShapeOf(slot));
    }
  }
  const auto size = [](int64_t value) { return static_cast<uint64_t>(value); };
  return tally.builder.AddLayer({.name = std::move(name),
                                 .m = size(work.m),
                                 .n = size(work.n),
                                 .k = size(work.k),
                                 .input_elements = SaturatingProduct(data_elements, tally.times),
                                 .repeats = SaturatingProduct(work.sets, work.steps, tally.times),
                                 .weight_sets = stored ? size(work.sets) : 0,
                                 .output_depth = size(work.output_depth),
                                 .window = std::move(window)});
}

// For the ops whose weights are input 1.
absl::Status AddFilterWork(const Node& node, const Tally& tally, size_t data, const Work& work,
                           std::optional<Window> window = {}) {
  NoteOperand(node, tally, data);
  return AddWork(node, tally, OutputName(node), work, Elements(node.ShapeOf(data)), {1},
                 std::move(window));
}

absl::Status Mismatch(const Shape& data, const Shape& weights) {
  return Invalid("weights of {} do not fit an input of {}", ShapeText(weights), ShapeText(data));
}

absl::StatusOr<int64_t> OutputPixels(const Node& node, size_t rank) {
  const Shape& shape = node.values[node.op.outputs[0]].sizes->shape;
  if (shape.size() == rank) return Pixels(shape);
  return Invalid("its output has the shape {}, but needs {} axes", ShapeText(shape), rank);
}

// Call it once the shapes' ranks are checked. Gives nothing if the options make no sense.
template <typename Table>
std::optional<Window> WindowOf(const Node& node, int64_t groups) {
  const auto& options = node.Options<Table>();
  Ints strides = {options.stride_h(), options.stride_w()};
  Ints dilations = {options.dilation_h(), options.dilation_w()};
  size_t first_tap_axis = 1;
  if constexpr (std::is_same_v<Table, schema::Conv3D>) {
    strides.insert(strides.begin(), options.stride_d());
    dilations.insert(dilations.begin(), options.dilation_d());
    first_tap_axis = 0;
  }
  const Shape& data = node.ShapeOf(0);
  const Shape& output = node.values[node.op.outputs[0]].sizes->shape;
  const auto size = [](int64_t value) { return static_cast<uint64_t>(value); };
  Window window{.batch = size(output[0]), .channels = size(data.back() / groups)};
  for (size_t i = 0; i < strides.size(); ++i) {
    if (strides[i] < 1 || dilations[i] < 1) return std::nullopt;
    WindowAxis axis{size(data[i + 1]), size(node.ShapeOf(1)[first_tap_axis + i]),
                    size(output[i + 1]), size(strides[i]), size(dilations[i])};
    axis.padding = axis.overhang() / 2;  // With VALID padding there is no overhang.
    window.axes.push_back(axis);
  }
  return window;
}

// The template's last arguments say where a filter has its output and input channels.
template <typename Table, size_t kRank, size_t kOutAxis, size_t kInAxis>
absl::Status Convolution(const Node& node, const Tally& tally) {
  ACCEL_ASSIGN(const Shape data, node.Ranked(0, kRank));
  ACCEL_ASSIGN(const Shape filter, node.Ranked(1, kRank));
  ACCEL_ASSIGN(const int64_t pixels, OutputPixels(node, kRank));
  if (Elements(filter) == 0 || data.back() % filter[kInAxis] != 0) return Mismatch(data, filter);
  const int64_t groups = data.back() / filter[kInAxis], filters = filter[kOutAxis];
  if (groups == 0 || filters % groups != 0) return Mismatch(data, filter);
  return AddFilterWork(node, tally, 0,
                       {pixels, Elements(filter) / filters, filters / groups, groups},
                       WindowOf<Table>(node, groups));
}

// One filter over all channels, as the built-in networks have it.
absl::Status DepthwiseConvolution(const Node& node, const Tally& tally) {
  ACCEL_ASSIGN(const Shape data, node.Ranked(0, 4));
  ACCEL_ASSIGN(const Shape filter, node.Ranked(1, 4));
  ACCEL_ASSIGN(const int64_t pixels, OutputPixels(node, 4));
  if (data[3] == 0 || filter[3] % data[3] != 0) return Mismatch(data, filter);
  return AddFilterWork(node, tally, 0,
                       {.m = pixels, .k = Elements(filter), .n = 1, .output_depth = filter[3]},
                       WindowOf<schema::Depthwise>(node, 1));
}

// Each input pixel is spread over a window of the output.
template <size_t kRank, size_t kData>
absl::Status TransposedConvolution(const Node& node, const Tally& tally) {
  ACCEL_ASSIGN(const Shape data, node.Ranked(kData, kRank));
  ACCEL_ASSIGN(const Shape filter, node.Ranked(1, kRank));
  if (data.back() != filter.back()) return Mismatch(data, filter);
  return AddFilterWork(node, tally, kData, {Pixels(data), filter.back(), Pixels(filter)});
}

absl::Status FullyConnected(const Node& node, const Tally& tally) {
  ACCEL_ASSIGN(const Shape data, node.Ranked(0, 0, kMaxRank));
  ACCEL_ASSIGN(const Shape weights, node.Ranked(1, 2));
  if (weights[1] == 0 || Elements(data) % weights[1] != 0) return Mismatch(data, weights);
  return AddFilterWork(node, tally, 0, {Elements(data) / weights[1], weights[1], weights[0]});
}

absl::Status BatchMatMul(const Node& node, const Tally& tally) {
  ACCEL_ASSIGN(Shape a, node.Ranked(0, 2, kMaxRank));
  ACCEL_ASSIGN(Shape b, node.Ranked(1, 2, kMaxRank));
  const auto& options = node.Options<schema::BatchMatMul>();
  if (options.adjoint_a()) std::swap(a[a.size() - 2], a.back());
  if (options.adjoint_b()) std::swap(b[b.size() - 2], b.back());
  NoteOperand(node, tally, 0);
  const bool b_is_weights = NoteOperand(node, tally, 1);
  return tally.builder.AddMatMul(OutputName(node), a, b, b_is_weights, tally.times).status();
}

// Where one direction of a recurrent op has its weights.
struct Cell {
  size_t gates;  // The matrices in each bank. A CIFG cell lacks the first.
  Slots banks;   // The first matrix for the input, for the state, and for any auxiliary input.
  std::optional<size_t> projection;
};

// A layer of a recurrent op, and the weights that it uses.
struct CellLayer {
  std::string name;
  Work work;
  Slots weights;
};

// All gates are one product: the input and the state, side by side, times all their weights.
absl::StatusOr<CellLayer> Gates(const Node& node, const Cell& cell, Work work) {
  Slots weights;
  for (const size_t bank : cell.banks) {
    const size_t last = bank + cell.gates - 1;
    // Auxiliary weights are optional, and diagonal ones are elementwise work.
    if (bank != cell.banks[0] && node.ShapeOf(last).size() < 2) continue;
    ACCEL_ASSIGN(const Shape matrix, node.Ranked(last, 2));
    int64_t rows = 0;
    for (size_t slot = bank; slot <= last; ++slot) {
      if (!node.Has(slot)) continue;
      if (node.ShapeOf(slot) != matrix)
        return Invalid("its gates have weights of different shapes");
      weights.push_back(slot);
      rows += matrix[0];
    }
    if (bank != cell.banks[0] && rows != work.n) return Invalid("its gates lack some weights");
    work.n = rows;
    work.k += matrix[1];
  }
  return CellLayer{OutputName(node), work, weights};
}

absl::Status Recurrent(const Node& node, const Tally& tally, bool time_major,
                       const std::vector<Cell>& directions) {
  ACCEL_ASSIGN(const Shape data, node.Ranked(0, 2, 3));
  Work each_step = {.m = data[0], .k = 0, .n = 0};
  if (data.size() == 3) each_step.steps = data[1];
  if (data.size() == 3 && time_major) std::swap(each_step.m, each_step.steps);

  // Directions of the same size make one layer.
  std::vector<CellLayer> layers;
  const auto add = [&layers](CellLayer layer) {
    for (CellLayer& known : layers) {
      if (known.name != layer.name || known.work != layer.work) continue;
      known.weights.insert(known.weights.end(), layer.weights.begin(), layer.weights.end());
      ++known.work.sets;
      return;
    }
    layers.push_back(std::move(layer));
  };
  for (const Cell& cell : directions) {
    ACCEL_ASSIGN(CellLayer gates, Gates(node, cell, each_step));
    add(std::move(gates));
    if (!cell.projection || !node.Has(*cell.projection)) continue;
    ACCEL_ASSIGN(const Shape matrix, node.Ranked(*cell.projection, 2));
    add({OutputName(node) + "/projection",
         {each_step.m, matrix[1], matrix[0], 1, each_step.steps},
         {*cell.projection}});
  }

  NoteOperand(node, tally, 0);
  for (const auto& [name, work, weights] : layers) {
    // A projection reads what the gates made.
    const uint64_t elements = name == OutputName(node)
                                  ? Elements(data)
                                  : SaturatingProduct(work.m, work.k, work.sets * work.steps);
    ACCEL_TRY(AddWork(node, tally, name, work, elements, weights));
  }
  return absl::OkStatus();
}

absl::Status Lstm(const Node& node, const Tally& tally) {
  // The basic kernel stores all its weights as one matrix.
  if (node.Options<schema::Lstm>().basic()) return Recurrent(node, tally, true, {{1, {2}}});
  return Recurrent(node, tally, true, {{4, {1, 5}, 16}});
}

absl::Status SequenceLstm(const Node& node, const Tally& tally) {
  const bool time_major = node.Options<schema::SequenceLstm>().time_major();
  return Recurrent(node, tally, time_major, {{4, {1, 5}, 16}});
}

absl::Status BidirectionalLstm(const Node& node, const Tally& tally) {
  const bool time_major = node.Options<schema::BidirectionalLstm>().time_major();
  return Recurrent(node, tally, time_major, {{4, {1, 5, 40}, 16}, {4, {18, 22, 44}, 33}});
}

absl::Status Rnn(const Node& node, const Tally& tally) {
  return Recurrent(node, tally, true, {{1, {1, 2}}});
}

absl::Status SequenceRnn(const Node& node, const Tally& tally) {
  return Recurrent(node, tally, node.Options<schema::SequenceRnn>().time_major(), {{1, {1, 2}}});
}

absl::Status BidirectionalRnn(const Node& node, const Tally& tally) {
  const bool time_major = node.Options<schema::BidirectionalRnn>().time_major();
  return Recurrent(node, tally, time_major, {{1, {1, 2, 10}}, {1, {5, 6, 11}}});
}

}  // namespace

LayerRule FindLayerRule(const OpCode& code) {
  static const RuleTable<LayerRule> rules = {
      {"CONV_2D", Convolution<schema::Conv2D, 4, 0, 3>},
      {"CONV_3D", Convolution<schema::Conv3D, 5, 4, 3>},
      {"DEPTHWISE_CONV_2D", DepthwiseConvolution},
      {"TRANSPOSE_CONV", TransposedConvolution<4, 2>},
      {"CONV_3D_TRANSPOSE", TransposedConvolution<5, 2>},
      {"custom:Convolution2DTransposeBias", TransposedConvolution<4, 0>},
      {"FULLY_CONNECTED", FullyConnected},
      {"BATCH_MATMUL", BatchMatMul},
      {"LSTM", Lstm},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", SequenceLstm},
      {"BIDIRECTIONAL_SEQUENCE_LSTM", BidirectionalLstm},
      {"RNN", Rnn},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", SequenceRnn},
      {"BIDIRECTIONAL_SEQUENCE_RNN", BidirectionalRnn},
  };
  return rules.Find(code);
}

}  // namespace accelstat::tflite_import
