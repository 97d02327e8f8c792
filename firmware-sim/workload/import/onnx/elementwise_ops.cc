// Ops that work on each element, or keep their input's shape.
#include <algorithm>
#include <cmath>

#include "firmware-sim/workload/import/onnx/ops.h"

namespace accelstat::onnx_import {
namespace {

constexpr size_t kMaxFoldedOperands = 3;

double Truth(bool value) { return value ? 1 : 0; }

struct Arithmetic {
  std::string_view op;
  double (*apply)(double a, double b);  // An op with one operand ignores `b`.
  bool gives_bool = false;
};

// What exporters compute sizes and conditions with.
constexpr Arithmetic kArithmetic[] = {
    {"Abs", [](double a, double) { return std::abs(a); }},
    {"Ceil", [](double a, double) { return std::ceil(a); }},
    {"Exp", [](double a, double) { return std::exp(a); }},
    {"Floor", [](double a, double) { return std::floor(a); }},
    {"Log", [](double a, double) { return std::log(a); }},
    {"Neg", [](double a, double) { return -a; }},
    {"Not", [](double a, double) { return Truth(a == 0); }, true},
    {"Reciprocal", [](double a, double) { return a == 0 ? HUGE_VAL : 1 / a; }},
    {"Relu", [](double a, double) { return std::max(a, 0.0); }},
    {"Round", [](double a, double) { return std::nearbyint(a); }},
    {"Sign", [](double a, double) { return Truth(a > 0) - Truth(a < 0); }},
    {"Sqrt", [](double a, double) { return std::sqrt(a); }},
    {"Add", [](double a, double b) { return a + b; }},
    {"Sum", [](double a, double b) { return a + b; }},
    {"Sub", [](double a, double b) { return a - b; }},
    {"Mul", [](double a, double b) { return a * b; }},
    {"Div", [](double a, double b) { return b == 0 ? a * HUGE_VAL : a / b; }},
    {"Mod", [](double a, double b) { return b == 0 ? 0 : a - std::floor(a / b) * b; }},
    {"fmod", [](double a, double b) { return std::fmod(a, b); }},
    {"Pow", [](double a, double b) { return std::pow(a, b); }},
    {"Min", [](double a, double b) { return std::min(a, b); }},
    {"Max", [](double a, double b) { return std::max(a, b); }},
    {"And", [](double a, double b) { return Truth(a != 0 && b != 0); }, true},
    {"Or", [](double a, double b) { return Truth(a != 0 || b != 0); }, true},
    {"Xor", [](double a, double b) { return Truth((a != 0) != (b != 0)); }, true},
    {"Equal", [](double a, double b) { return Truth(a == b); }, true},
    {"Less", [](double a, double b) { return Truth(a < b); }, true},
    {"LessOrEqual", [](double a, double b) { return Truth(a <= b); }, true},
    {"Greater", [](double a, double b) { return Truth(a > b); }, true},
    {"GreaterOrEqual", [](double a, double b) { return Truth(a >= b); }, true},
};

const Arithmetic* FindArithmetic(Node& node) {
  const std::string_view op = node.Int("fmod", 0) != 0 ? "fmod" : node.op();
  const Arithmetic* found = std::ranges::find(kArithmetic, op, &Arithmetic::op);
  if (found == std::end(kArithmetic)) return nullptr;
  if (found->gives_bool) node.outputs[0].type = kBool;
  return found;
}

absl::StatusOr<Shape> BroadcastInputs(const Node& node) {
  Shape shape;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    ACCEL_ASSIGN(shape, Broadcast(shape, node.shape(i)));
  }
  return shape;
}

// The values of a node's inputs, broadcast to `shape`. Both must outlive it.
class Operands {
 public:
  Operands(const Node& node, const Shape& shape) : node_(node), shape_(shape) {
    if (node.inputs.size() > kMaxFoldedOperands) return;
    for (size_t i = 0; i < node.inputs.size() && node.known(i); ++i) {
      strides_.push_back(BroadcastStrides(node.shape(i), shape.size()));
    }
  }

  bool known() const { return strides_.size() == node_.inputs.size(); }
  double at(size_t input, int64_t index) const {
    return node_.at(input, Offset(index, shape_, strides_[input]));
  }

 private:
  const Node& node_;
  const Shape& shape_;
  std::vector<Integers> strides_;
};

absl::Status UnaryRule(Node& node) {
  const Arithmetic* arithmetic = FindArithmetic(node);
  return node.Set(node.shape(0), arithmetic != nullptr && node.known(0),
                  [&](int64_t i) { return arithmetic->apply(node.at(0, i), 0); });
}

absl::Status BroadcastRule(Node& node) {
  const Arithmetic* arithmetic = FindArithmetic(node);
  // Before opset 7 the second operand was fitted to the first, from any axis.
  if (node.Int("broadcast", 0) != 0 && node.Find("axis") != nullptr) return node.Set(node.shape(0));
  ACCEL_ASSIGN(const Shape shape, BroadcastInputs(node));
  const Operands operands(node, shape);
  return node.Set(shape, arithmetic != nullptr && operands.known(), [&](int64_t i) {
    double result = operands.at(0, i);
    for (size_t input = 1; input < node.inputs.size(); ++input) {
      result = arithmetic->apply(result, operands.at(input, i));
    }
    return result;
  });
}

absl::Status WhereRule(Node& node) {
  if (node.inputs.size() != 3) return Invalid("it needs 3 inputs");
  node.outputs[0].type = node.in(1).type;
  ACCEL_ASSIGN(const Shape shape, BroadcastInputs(node));
  const Operands operands(node, shape);
  return node.Set(shape, operands.known(),
                  [&](int64_t i) { return operands.at(operands.at(0, i) != 0 ? 1 : 2, i); });
}

absl::Status ClipRule(Node& node) {
  const absl::StatusOr<Values> low = node.Numbers("min", 1), high = node.Numbers("max", 2);
  return node.Set(node.shape(0), node.known(0) && low.ok() && high.ok(), [&](int64_t i) {
    const double raised = low->empty() ? node.at(0, i) : std::max(node.at(0, i), low->front());
    return high->empty() ? raised : std::min(raised, high->front());
  });
}

absl::Status CastRule(Node& node) {
  const int64_t type = node.op() == "Cast" ? node.Int("to", 0) : node.in(1).type;
  node.outputs[0].type = static_cast<int32_t>(type);
  return node.Set(node.shape(0), node.known(0), [&](int64_t i) { return node.at(0, i); });
}

absl::Status QuantizeRule(Node& node) {
  const int64_t type = node.has(2) ? node.in(2).type : node.Int("output_dtype", 0);
  node.outputs[0].type = type != 0 ? static_cast<int32_t>(type) : kUint8;
  for (size_t i = 1; i < node.outputs.size(); ++i) ACCEL_TRY(node.Set({}, i));  // Scale, zero.
  return node.Set(node.shape(0));
}

absl::Status DequantizeRule(Node& node) {
  const int32_t type = node.in(node.has(2) ? 2 : 0).type;
  node.outputs[0].type = node.in(1).type;
  if (IsInteger(type) && TypeBits(type) <= 8) node.outputs[0].dequantized_bits = TypeBits(type);
  return node.Set(node.shape(0));
}

// Each operand is followed by its scale and zero point.
absl::Status QLinearBroadcastRule(Node& node) {
  const bool where = node.op() == "QLinearWhere";
  ACCEL_ASSIGN(const Shape second, node.ShapeOf(where ? 4 : 3));
  ACCEL_ASSIGN(Shape shape, Broadcast(node.shape(0), second));
  if (!where) return node.Set(shape);
  ACCEL_ASSIGN(shape, Broadcast(shape, node.shape(1)));
  return node.Set(shape);
}

absl::Status SameShapeRule(Node& node) { return node.SetAll(node.shape(0)); }

// Further outputs are the statistics of each channel.
absl::Status BatchNormRule(Node& node) {
  if (node.in(1).shape) ACCEL_TRY(node.SetAll(node.shape(1)));
  return node.Set(node.shape(0));
}

// Outputs 1 and 2 are statistics, and output 3 is the sum with a skip connection.
absl::Status LayerNormRule(Node& node) {
  Shape statistics = node.shape(0);
  ACCEL_ASSIGN(const size_t axis, node.Axis(-1, statistics.size()));
  for (size_t i = axis; i < statistics.size(); ++i) statistics[i] = 1;
  ACCEL_TRY(node.SetAll(statistics));
  ACCEL_TRY(node.Set(node.shape(0), 3));
  return node.Set(node.shape(0));
}

// One half of the last axis gates the other.
absl::Status SplitGeluRule(Node& node) {
  ACCEL_ASSIGN(Shape shape, node.ShapeOf(0, 3));
  shape[2] /= 2;
  return node.Set(shape);
}

}  // namespace

std::span<const Op> ElementwiseOps() {
  static constexpr Op kOps[] = {
      {"Abs Ceil Exp Floor Log Neg Not Reciprocal Relu Round Sign Sqrt", UnaryRule},
      {"Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less "
       "LessOrEqual Max Mean Min Mod Mul Or Pow StringConcat Sub Sum Xor",
       BroadcastRule, kAllInputs},
      {"Where", WhereRule, kAllInputs},
      {"Clip", ClipRule},
      {"Cast CastLike", CastRule, 1, Role::kCarrier},
      {"QuantizeLinear DynamicQuantizeLinear", QuantizeRule, 1, Role::kCarrier},
      {"DequantizeLinear", DequantizeRule, 1, Role::kCarrier},
      {"QLinearAdd QLinearMul QLinearWhere", QLinearBroadcastRule, 2},
      // Activations.
      {"Acos Acosh Affine Asin Asinh Atan Atanh BiasAdd BiasGelu BitCast BitwiseNot Celu Cos Cosh "
       "Elu Erf "
       "FastGelu Gelu HardSigmoid HardSwish IsInf IsNaN LeakyRelu Mish ParametricSoftplus PRelu "
       "QLinearLeakyRelu QLinearSigmoid QuickGelu ScaledTanh Selu Shrink Sigmoid Sin Sinh Softplus "
       "Softsign Swish Tan Tanh ThresholdedRelu",
       SameShapeRule},
      // Normalisation.
      {"BiasSoftmax GroupNorm GroupNormalization Hardmax ImageScaler InstanceNormalization "
       "LogSoftmax LpNormalization LRN MeanVarianceNormalization Normalizer QLinearSoftmax Scale "
       "Scaler SkipGroupNorm Softmax",
       SameShapeRule},
      {"Bernoulli BiasDropout Binarizer CategoryMapper CumProd CumSum Dropout EyeLike Imputer "
       "LabelEncoder RandomNormalLike RandomUniformLike RegexFullMatch ReverseSequence "
       "RotaryEmbedding Scatter ScatterElements TensorScatter Trilu",
       SameShapeRule},
      {"BatchNormalization", BatchNormRule},
      {"LayerNormalization RMSNormalization SimplifiedLayerNormalization SkipLayerNormalization "
       "SkipSimplifiedLayerNormalization",
       LayerNormRule},
      {"BiasSplitGelu", SplitGeluRule},
  };
  return kOps;
}

}  // namespace accelstat::onnx_import
