// The shapes of what convolutions, products, reductions and elementwise ops make.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "firmware-sim/workload/import/tflite/shape_rules.h"
#include "tflite/schema_generated.h"

namespace accelstat::tflite_import {
namespace {

absl::StatusOr<Sizes> SameShape(const Node& node) { return node.ShapeOf(0); }
absl::StatusOr<Sizes> SameValues(const Node& node) { return node.In(0); }
absl::StatusOr<Sizes> SecondShape(const Node& node) { return node.ShapeOf(1); }

absl::StatusOr<Sizes> Elementwise(const Node& node) {
  Shape shape;
  for (size_t input = 0; input < node.op.inputs.size(); ++input) {
    ACCEL_ASSIGN(shape, Broadcast(shape, node.ShapeOf(input)));
  }
  return shape;
}

using IntOp = std::optional<int64_t> (*)(int64_t a, int64_t b);

// Sizes are not negative, so there is no need to tell the two kinds of division apart.
std::optional<int64_t> Quotient(int64_t a, int64_t b) {
  return a >= 0 && b > 0 ? std::optional(a / b) : std::nullopt;
}
std::optional<int64_t> Remainder(int64_t a, int64_t b) {
  return b > 0 ? std::optional((a % b + b) % b) : std::nullopt;
}
std::optional<int64_t> Sum(int64_t a, int64_t b) { return a + b; }
std::optional<int64_t> Difference(int64_t a, int64_t b) { return a - b; }
std::optional<int64_t> Product(int64_t a, int64_t b) { return a * b; }
std::optional<int64_t> Larger(int64_t a, int64_t b) { return std::max(a, b); }
std::optional<int64_t> Smaller(int64_t a, int64_t b) { return std::min(a, b); }

template <IntOp kOp>
absl::StatusOr<Sizes> Arithmetic(const Node& node) {
  ACCEL_ASSIGN(Shape shape, Broadcast(node.ShapeOf(0), node.ShapeOf(1)));
  const std::optional<Ints>&a = node.In(0).ints, &b = node.In(1).ints;
  const auto count = static_cast<size_t>(Elements(shape));
  const auto fits = [count](const Ints& side) { return side.size() == 1 || side.size() == count; };
  if (!a || !b || !fits(*a) || !fits(*b)) return shape;
  Ints ints;
  for (size_t i = 0; i < count; ++i) {
    const std::optional<int64_t> value = kOp((*a)[i % a->size()], (*b)[i % b->size()]);
    if (!value) return shape;
    ints.push_back(*value);
  }
  return Sizes(shape, ints);
}

absl::StatusOr<Shape> WithoutAxes(const Node& node, bool keep_rank) {
  const Shape& from = node.ShapeOf(0);
  ACCEL_ASSIGN(const Ints axes, node.IntsOf(1));
  Shape shape = from;
  for (const int64_t axis : axes) {
    ACCEL_ASSIGN(const size_t index, AxisIndex(axis, from.size()));
    shape[index] = keep_rank ? 1 : kAbsent;
  }
  std::erase(shape, kAbsent);
  return shape;
}

absl::StatusOr<Sizes> Reduce(const Node& node) {
  return WithoutAxes(node, node.Options<schema::Reduce>().keep_rank());
}

absl::StatusOr<Sizes> ArgMax(const Node& node) { return WithoutAxes(node, false); }

// This is how a model counts a shape's elements.
absl::StatusOr<Sizes> ReduceProduct(const Node& node) {
  ACCEL_ASSIGN(Sizes result, Reduce(node));
  const std::optional<Ints>& factors = node.In(0).ints;
  if (factors && CheckShape(*factors).ok()) result.ints = Ints{Elements(*factors)};
  return result;
}

// This is how the converter merges axes for an einsum.
absl::StatusOr<Sizes> SegmentProduct(const Node& node) {
  ACCEL_TRY(node.Ranked(0, 1).status());
  ACCEL_ASSIGN(const Ints factors, node.IntsOf(0));
  ACCEL_ASSIGN(const Ints segments, node.IntsOf(1, factors.size()));
  ACCEL_ASSIGN(Shape shape, node.IntsOf(2, 1));
  if (!CheckShape(factors).ok() || static_cast<size_t>(shape[0]) > kMaxIntsFollowed) return shape;
  Ints products(shape[0], 1);
  for (size_t i = 0; i < factors.size(); ++i) {
    if (segments[i] >= 0 && segments[i] < shape[0]) products[segments[i]] *= factors[i];
  }
  return Sizes(shape, products);
}

// How a filter moves along one axis.
struct Motion {
  int64_t size, stride, dilation = 1;
};

// The batch, a side for each motion, and the channels.
absl::StatusOr<Shape> Slide(const Node& node, bool valid, const std::vector<Motion>& motions,
                            std::optional<int64_t> channels) {
  ACCEL_ASSIGN(Shape shape, node.Ranked(0, motions.size() + 2));
  for (size_t i = 0; i < motions.size(); ++i) {
    const auto [size, stride, dilation] = motions[i];
    if (size < 1 || stride < 1 || dilation < 1) {
      return Invalid("a filter's size, stride and dilation must be at least 1");
    }
    const int64_t overhang = valid ? Times(size - 1, dilation) : 0;
    if (valid && overhang >= shape[i + 1]) {
      return Invalid("the filter is larger than the input of {}", ShapeText(node.ShapeOf(0)));
    }
    shape[i + 1] = StepsWithin(shape[i + 1] - overhang, stride);
  }
  shape.back() = channels.value_or(shape.back());
  return shape;
}

template <typename Table, size_t kChannelAxis>
absl::StatusOr<Sizes> Conv2DShape(const Node& node) {
  ACCEL_ASSIGN(const Shape filter, node.Ranked(1, 4));
  const auto& options = node.Options<Table>();
  return Slide(node, options.valid(),
               {{filter[1], options.stride_h(), options.dilation_h()},
                {filter[2], options.stride_w(), options.dilation_w()}},
               filter[kChannelAxis]);
}

absl::StatusOr<Sizes> Conv3DShape(const Node& node) {
  ACCEL_ASSIGN(const Shape filter, node.Ranked(1, 5));
  const auto& options = node.Options<schema::Conv3D>();
  return Slide(node, options.valid(),
               {{filter[0], options.stride_d(), options.dilation_d()},
                {filter[1], options.stride_h(), options.dilation_h()},
                {filter[2], options.stride_w(), options.dilation_w()}},
               filter[4]);
}

absl::StatusOr<Sizes> PoolShape(const Node& node) {
  const auto& options = node.Options<schema::Pool>();
  return Slide(node, options.valid(),
               {{options.filter_h(), options.stride_h()}, {options.filter_w(), options.stride_w()}},
               std::nullopt);
}

absl::StatusOr<Sizes> TransposedShape(const Node& node) {
  ACCEL_ASSIGN(const Shape data, node.Ranked(2, 4, 5));
  ACCEL_ASSIGN(Shape shape, node.IntsOf(0, data.size()));
  if (shape[0] == data[0]) return shape;
  return Invalid("its output is fixed at {}, but its input is {}", ShapeText(shape),
                 ShapeText(data));
}

// Its options are a C struct: the padding (SAME is 1), then the strides across and down.
absl::StatusOr<Sizes> MediaPipeTransposedShape(const Node& node) {
  ACCEL_ASSIGN(Shape shape, node.Ranked(0, 4));
  ACCEL_ASSIGN(const Shape filter, node.Ranked(1, 4));
  if (node.op.custom_options.size < 12) return Invalid("its options are missing");
  const Ints options = node.reader.source().ReadInts(node.op.custom_options.offset, 3, 4);
  for (const size_t axis : {1, 2}) {
    const int64_t stride = options[3 - axis], last = shape[axis] - 1;
    if (stride < 1 || last < 0) return Invalid("its strides and its input must be at least 1");
    const int64_t padding = options[0] == 1 ? filter[axis] - last % stride - 1 : 0;
    shape[axis] = Times(stride, last) + filter[axis] - std::max<int64_t>(padding, 0);
  }
  shape[3] = filter[0];
  return shape;
}

absl::StatusOr<Sizes> FullyConnectedShape(const Node& node) {
  ACCEL_ASSIGN(const Shape weights, node.Ranked(1, 2));
  Shape shape = node.ShapeOf(0);
  if (shape.empty() || !node.Options<schema::FullyConnected>().keep_rank()) {
    ACCEL_ASSIGN(shape, Reshape(shape, {-1, weights[1]}));
  }
  shape.back() = weights[0];
  return shape;
}

absl::StatusOr<Sizes> BatchMatMulShape(const Node& node) {
  ACCEL_ASSIGN(const Shape a, node.Ranked(0, 2, kMaxRank));
  ACCEL_ASSIGN(const Shape b, node.Ranked(1, 2, kMaxRank));
  ACCEL_ASSIGN(Shape shape, Broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2}));
  const auto& options = node.Options<schema::BatchMatMul>();
  shape.push_back(a[a.size() - (options.adjoint_a() ? 1 : 2)]);
  shape.push_back(b[b.size() - (options.adjoint_b() ? 2 : 1)]);
  return shape;
}

// The data's shape, as wide as the last axis of each of these recurrent weights together.
absl::StatusOr<Shape> RecurrentShape(const Node& node, const std::vector<size_t>& weights) {
  ACCEL_ASSIGN(Shape shape, node.Ranked(0, 2, 3));
  shape.back() = 0;
  for (const size_t input : weights) {
    ACCEL_ASSIGN(const Shape matrix, node.Ranked(input, 1, 2));
    shape.back() += matrix.back();
  }
  return shape;
}

template <size_t kWeights>
absl::StatusOr<Sizes> OneWayShape(const Node& node) {
  if (node.op.outputs.size() > 1) return Invalid("there is no rule for its older form");
  return RecurrentShape(node, {kWeights});
}

template <typename Table, size_t kForward, size_t kBackward>
absl::StatusOr<Sizes> TwoWayShape(const Node& node) {
  if (node.Options<Table>().merge()) return RecurrentShape(node, {kForward, kBackward});
  return RecurrentShape(node, {node.output == 0 ? kForward : kBackward});
}

}  // namespace

ShapeRule FindArithmeticRule(const OpCode& code) {
  static const RuleTable<ShapeRule> rules = {
      {"ABS CEIL COMPLEX_ABS COS CUMSUM DENSIFY DEQUANTIZE DYNAMIC_UPDATE_SLICE ELU EXP FAKE_QUANT "
       "FLOOR GELU HARD_SWISH IMAG L2_NORMALIZATION LEAKY_RELU LOCAL_RESPONSE_NORMALIZATION LOG "
       "LOGICAL_NOT LOGISTIC LOG_SOFTMAX MATRIX_SET_DIAG NEG QUANTIZE REAL RELU RELU6 RELU_0_TO_1 "
       "RELU_N1_TO_1 REVERSE_SEQUENCE REVERSE_V2 ROUND RSQRT SIGN SIN SOFTMAX SQRT SQUARE TANH "
       "ZEROS_LIKE custom:FlexErf",
       SameShape},
      {"CAST", SameValues},
      {"SELECT", SecondShape},
      {"ADD_N ATAN2 BITWISE_XOR EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_OR "
       "NOT_EQUAL POW PRELU RIGHT_SHIFT SELECT_V2 SQUARED_DIFFERENCE",
       Elementwise},
      {"ADD", Arithmetic<Sum>},
      {"SUB", Arithmetic<Difference>},
      {"MUL", Arithmetic<Product>},
      {"DIV FLOOR_DIV", Arithmetic<Quotient>},
      {"FLOOR_MOD", Arithmetic<Remainder>},
      {"MAXIMUM", Arithmetic<Larger>},
      {"MINIMUM", Arithmetic<Smaller>},
      {"MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN SUM", Reduce},
      {"REDUCE_PROD", ReduceProduct},
      {"UNSORTED_SEGMENT_PROD", SegmentProduct},
      {"ARG_MAX ARG_MIN", ArgMax},
      {"AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D", PoolShape},
      {"CONV_2D", Conv2DShape<schema::Conv2D, 0>},
      {"DEPTHWISE_CONV_2D", Conv2DShape<schema::Depthwise, 3>},
      {"CONV_3D", Conv3DShape},
      {"TRANSPOSE_CONV CONV_3D_TRANSPOSE", TransposedShape},
      {"custom:Convolution2DTransposeBias", MediaPipeTransposedShape},
      {"FULLY_CONNECTED", FullyConnectedShape},
      {"BATCH_MATMUL", BatchMatMulShape},
      {"LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", OneWayShape<8>},
      {"RNN UNIDIRECTIONAL_SEQUENCE_RNN", OneWayShape<2>},
      {"BIDIRECTIONAL_SEQUENCE_LSTM", TwoWayShape<schema::BidirectionalLstm, 8, 25>},
      {"BIDIRECTIONAL_SEQUENCE_RNN", TwoWayShape<schema::BidirectionalRnn, 2, 6>},
  };
  return rules.Find(code);
}

}  // namespace accelstat::tflite_import
