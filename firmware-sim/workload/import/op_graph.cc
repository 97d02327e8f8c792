#include "firmware-sim/workload/import/op_graph.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "proto/base/text.h"

namespace accelstat {
namespace {

// The ops of https://coral.ai/docs/edgetpu/models-intro/#supported-operations, with TILE and
// BATCH_MATMUL, which the compiler has been seen to map. Then the ops of ONNX that convert to
// those.
constexpr std::string_view kEdgeTpuOps =
    "ADD AVERAGE_POOL_2D BATCH_MATMUL CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEQUANTIZE "
    "EXPAND_DIMS "
    "FULLY_CONNECTED L2_NORMALIZATION LOGISTIC MAXIMUM MAX_POOL_2D MEAN MINIMUM MUL PACK PAD PRELU "
    "QUANTIZE REDUCE_MAX REDUCE_MIN RELU RELU6 RELU_N1_TO_1 RESHAPE RESIZE_BILINEAR "
    "RESIZE_NEAREST_NEIGHBOR RSQRT SLICE SOFTMAX SPACE_TO_DEPTH SPLIT SQUARED_DIFFERENCE SQUEEZE "
    "STRIDED_SLICE SUB SUM TANH TILE TRANSPOSE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM "
    "Add AveragePool BatchNormalization Cast Clip Concat Conv ConvInteger ConvTranspose "
    "DequantizeLinear "
    "Dropout Expand Flatten FusedConv FusedGemm FusedMatMul Gemm GlobalAveragePool GlobalMaxPool "
    "HardSigmoid Identity InstanceNormalization LayerNormalization LpNormalization LSTM MatMul "
    "MatMulInteger MatMulNBits Max MaxPool Min Mul Pad PRelu QGemm QuantizeLinear ReduceMax "
    "ReduceMean ReduceMin ReduceSum Relu Reshape Resize Sigmoid Slice Softmax SpaceToDepth Split "
    "Squeeze Sub Sum Tanh Tile Transpose Unsqueeze Upsample";

// Google has published no rule for resizing. These limits agree with the files and logs that we
// know.
constexpr int64_t kMostResizedSide = 128, kMostResizeFactor = 8;
constexpr int64_t kMostSoftmaxElements = 16'000;

// A tensor that lives through more layers than this is taken to go to DRAM, which bounds the work.
constexpr size_t kMostLayersOnChip = 1024;

bool HasOverThreeAxes(const Shape& shape) {
  return shape.size() > 4 &&
         std::count_if(shape.begin() + 1, shape.end(), [](int64_t side) { return side > 1; }) > 3;
}

bool EdgeTpuMaps(const OpGraph::Op& op, const Shape& input, const std::vector<Shape>& outputs) {
  static const std::vector<std::string_view> listed = Split(kEdgeTpuOps, ' ');
  static const std::set names(listed.begin(), listed.end());
  std::string_view name = op.name;
  for (const std::string_view prefix : {"com.microsoft.", "QLinear"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (op.has_indexes || outputs.empty() || HasOverThreeAxes(input) ||
      std::ranges::any_of(outputs, HasOverThreeAxes)) {
    return false;
  }
  // With a constant second operand, these convert to a MUL and a slice.
  if (name == "Div" || name == "Gather") return op.inputs.size() == 2 && op.inputs[1] == 0;
  if (Lower(name) == "softmax") return input.empty() || input.back() <= kMostSoftmaxElements;
  const bool resizes = Lower(name).starts_with("resize") || name == "Upsample";
  for (size_t axis = 0; resizes && axis < std::min(input.size(), outputs[0].size()); ++axis) {
    const int64_t from = input[axis], to = outputs[0][axis];
    if (to != from && (to > kMostResizedSide || to > kMostResizeFactor * from)) return false;
  }
  return names.contains(name);
}

}  // namespace

ActivationId OpGraph::AddInput(const Shape& shape) {
  activations_.push_back({shape, static_cast<uint64_t>(Elements(shape))});
  return static_cast<ActivationId>(activations_.size() - 1);
}

ActivationId OpGraph::AddOp(Op op, const std::vector<Shape>& outputs) {
  const auto data = std::ranges::find_if(op.inputs, std::identity());
  if (data == op.inputs.end() && op.first_layer == op.end_layer) return 0;
  mappable_.push_back(
      EdgeTpuMaps(op, activations_[data == op.inputs.end() ? 0 : *data].shape, outputs));
  const auto first = static_cast<ActivationId>(activations_.size());
  for (const Shape& shape : outputs) activations_[AddInput(shape)].writer = ops_.size();
  std::erase(op.inputs, 0);
  ops_.push_back(std::move(op));
  return first;
}

// The chip runs one part of the graph. The host runs what it cannot map: before that part if the op
// needs nothing from it, and otherwise after it, with all that depends on the op.
void OpGraph::FindCut(ModelFacts& facts) const {
  enum Stage : uint8_t { kBefore, kOnChip, kAfter };
  std::vector<Stage> stages;
  const auto stage_of = [&](ActivationId id) {
    const std::optional<size_t>& writer = activations_[id].writer;
    return writer ? stages[*writer] : kBefore;
  };
  std::set<ActivationId> entering, leaving;
  for (const Op& op : ops_) {
    Stage stage = kBefore;
    for (const ActivationId input : op.inputs) stage = std::max(stage, stage_of(input));
    // A model that is not 8-bit is taken as it would be once quantised.
    const bool maps = mappable_[stages.size()] && (op.eight_bit || !facts.eight_bit);
    stage = maps ? std::max(stage, kOnChip) : stage == kBefore ? kBefore : kAfter;
    for (const ActivationId input : op.inputs) {
      if (stage == kOnChip && stage_of(input) == kBefore) entering.insert(input);
      if (stage == kAfter && stage_of(input) == kOnChip) leaving.insert(input);
    }
    stages.push_back(stage);
    if (stage == kOnChip) continue;
    ++facts.cut.host_ops[op.name];
    for (size_t i = op.first_layer; i < op.end_layer; ++i) facts.layers[i].on_host = true;
  }
  for (const ActivationId output : outputs_) {
    if (stage_of(output) == kOnChip) leaving.insert(output);
  }
  const auto bytes_of = [this](const std::set<ActivationId>& ids) {
    uint64_t bytes = 0;
    for (const ActivationId id : ids)
      bytes = std::min(bytes + activations_[id].bytes, kMaxNetworkMacs);
    return bytes;
  };
  facts.cut.input_bytes = bytes_of(entering);
  facts.cut.output_bytes = bytes_of(leaving);
}

// Ops between layers are taken to work in place, so an activation takes room only while a layer
// runs. Small ones get theirs first. That order is the same for any room, so more room only ever
// keeps more.
void OpGraph::FindRooms(const std::vector<Layer>& layers, ModelFacts& facts) const {
  struct Life {
    size_t first_layer = 0, end_layer = 0;
    std::optional<size_t> source;  // The latest layer that it comes from.
    std::optional<size_t> reader;  // The first layer that takes it.
    bool seen = false;
  };
  std::vector<Life> lives(activations_.size());
  std::vector<std::optional<size_t>> sources(ops_.size());
  std::vector<uint64_t> unread(
      ops_.size());  // Bytes of the model's inputs, on their way to a layer.
  const auto life_of = [&](ActivationId id) -> Life& {
    const std::optional<size_t>& writer = activations_[id].writer;
    if (!std::exchange(lives[id].seen, true) && writer) {
      lives[id] = {ops_[*writer].first_layer, ops_[*writer].end_layer, sources[*writer], {}, true};
    }
    return lives[id];
  };
  for (size_t i = 0; i < ops_.size(); ++i) {
    const bool has_layers = ops_[i].end_layer > ops_[i].first_layer;
    for (const ActivationId input : ops_[i].inputs) {
      const auto& [shape, bytes, writer] = activations_[input];
      const uint64_t more = writer              ? std::exchange(unread[*writer], 0)
                            : lives[input].seen ? 0
                                                : bytes;
      unread[i] = std::min(unread[i] + more, kMaxNetworkMacs);
      Life& life = life_of(input);
      // What one layer has read from DRAM may stay for the next.
      if (!life.source && life.reader) life.source = life.first_layer = *life.reader;
      if (has_layers && !life.reader) life.reader = ops_[i].end_layer - 1;
      life.end_layer = ops_[i].end_layer;
      sources[i] = std::max(sources[i], life.source);
    }
    if (!has_layers) continue;
    sources[i] = ops_[i].end_layer - 1;
    facts.layers[ops_[i].first_layer].unread_bytes = std::exchange(unread[i], 0);
  }
  uint64_t& last = facts.layers.back().unread_bytes;
  for (const uint64_t bytes : unread) last = std::min(last + bytes, kMaxNetworkMacs);

  std::vector<ActivationId> order(activations_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [this](ActivationId id) { return activations_[id].bytes; });
  std::vector<uint64_t> taken(facts.layers.size());
  for (const ActivationId id : order) {
    const auto [first, end, source, reader, seen] = life_of(id);
    if (!source) continue;  // It is read from DRAM.
    uint64_t& room = facts.layers[*source].output_room;
    if (end - first > kMostLayersOnChip) room = kNoRoom;
    for (size_t layer = first; layer < end && room != kNoRoom; ++layer) {
      taken[layer] = std::min(taken[layer] + activations_[id].bytes, kMaxNetworkMacs);
      room = std::max(room, taken[layer]);
    }
  }

  for (const Op& op : ops_) {
    uint64_t room = 0;
    for (const ActivationId input : op.inputs) {
      const std::optional<size_t>& source = lives[input].source;
      room = std::max(
          room, source && *source < op.first_layer ? facts.layers[*source].output_room : kNoRoom);
    }
    // The layers within one op pass their results on.
    for (size_t layer = op.first_layer; layer < op.end_layer; ++layer) {
      LayerFacts& own = facts.layers[layer];
      if (layer + 1 < op.end_layer)
        own.output_room = taken[layer] + layers[layer].output_elements();
      own.input_room = std::exchange(room, own.output_room);
    }
  }
}

}  // namespace accelstat
