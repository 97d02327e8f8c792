// Matrix products, in all their spellings, and the recurrent ops that repeat one.
#include <algorithm>
#include <map>

#include "firmware-sim/workload/import/onnx/ops.h"
#include "proto/base/text.h"

namespace accelstat::onnx_import {
namespace {

Shape Transposed(Shape shape) {
  if (shape.size() >= 2) std::swap(shape.back(), shape[shape.size() - 2]);
  return shape;
}

// Adds input 0, seen as `a`, times input `second`, seen as `b`. Returns the result's shape.
absl::StatusOr<Shape> Multiply(Node& node, const Shape& a, size_t second, const Shape& b) {
  const bool b_is_weights = node.in(second).origin.has_value();
  if (b_is_weights || !node.in(0).origin) {
    node.NoteOperands(0, second);
    return node.builder.AddMatMul(node.name, a, b, b_is_weights);
  }
  // The array holds the weights, so W x is done as its transpose.
  node.NoteOperands(second, 0);
  ACCEL_ASSIGN(const Shape result,
               node.builder.AddMatMul(node.name, Transposed(b), Transposed(a), true));
  return a.size() > 1 && b.size() > 1 ? Transposed(result) : result;
}

absl::StatusOr<Shape> MatrixOperand(const Node& node, size_t input, const std::string& letter) {
  ACCEL_ASSIGN(Shape shape, node.ShapeOf(input));
  if (node.Int("transBatch" + letter, 0) != 0 && shape.size() > 2) {
    std::rotate(shape.begin(), shape.begin() + 1, shape.end() - 1);
  }
  return node.Int("trans" + letter, 0) != 0 ? Transposed(shape) : shape;
}

absl::Status MatMulRule(Node& node) {
  const size_t second = node.op().starts_with("Q") ? 3 : 1;
  ACCEL_ASSIGN(Shape a, MatrixOperand(node, 0, "A"));
  ACCEL_ASSIGN(const Shape b, MatrixOperand(node, second, "B"));
  // The first exporters gave Gemm an image, and expected it to be flattened.
  if (node.op() == "Gemm" && a.size() > 2) a = {a[0], Elements(std::span(a).subspan(1))};
  ACCEL_ASSIGN(const Shape result, Multiply(node, a, second, b));
  if (node.op() == "MatMulInteger") node.outputs[0].type = kInt32;
  return node.Set(result);
}

// The weights are packed in blocks, so attributes give their sizes.
absl::Status PackedMatMulRule(Node& node) {
  const Shape b = {node.Int("K", 0), node.Int("N", 0)};
  ACCEL_TRY(CheckShape(b));
  node.builder.NoteWeightBits(Count(node.Int("bits", 4)));
  ACCEL_ASSIGN(const Shape result, Multiply(node, node.shape(0), 1, b));
  return node.Set(result);
}

// An Einsum's labels, one for each axis. Those of "..." are 1, 2 and so on, from the right.
using Labels = std::string;
using LabelSizes = std::map<char, int64_t>;

Labels SpellOut(std::string_view term, size_t dotted_axes) {
  Labels labels(term), dotted;
  for (size_t i = dotted_axes; i > 0; --i) dotted += static_cast<char>(i);
  if (const size_t dots = labels.find("..."); dots != Labels::npos) labels.replace(dots, 3, dotted);
  return labels;
}

// Sorts the labels of two operands into repeats, M, K and N.
absl::Status AddEinsumLayer(Node& node, const LabelSizes& a, const LabelSizes& b,
                            const Labels& result) {
  int64_t repeats = 1, m = 1, k = 1, n = 1;
  bool sums = false, a_has_own = false, b_has_own = false;
  for (const auto& [label, size] : a) {
    const auto other = b.find(label);
    const bool kept = result.find(label) != Labels::npos, shared = other != b.end();
    sums = sums || (shared && !kept);
    a_has_own = a_has_own || (!shared && kept);
    if (shared && other->second == size) {
      (kept ? repeats : k) *= size;
    } else if (kept) {
      m *= size;
    }
  }
  for (const auto& [label, size] : b) {
    const auto other = a.find(label);
    if (result.find(label) == Labels::npos) continue;
    b_has_own = b_has_own || other == a.end();
    if (other == a.end() || other->second != size) n *= size;
  }
  if (!sums && !(a_has_own && b_has_own)) return absl::OkStatus();  // It is elementwise.
  return Multiply(node, {repeats, m, k}, 1, {repeats, k, n}).status();
}

absl::Status EinsumRule(Node& node) {
  std::string equation(node.Text("equation"));
  std::erase(equation, ' ');
  const auto misfit = [&] { return Invalid("{} does not fit its inputs", Quote(equation)); };
  const size_t arrow = equation.find("->");
  const std::vector<std::string_view> terms =
      Split(std::string_view(equation).substr(0, arrow), ',');
  if (terms.size() != node.inputs.size()) return misfit();

  std::vector<LabelSizes> operands(terms.size());
  LabelSizes sizes;
  std::map<char, int> uses;
  size_t most_dotted = 0;
  bool diagonal = false;
  for (size_t i = 0; i < terms.size(); ++i) {
    const Shape& shape = node.shape(i);
    const size_t dotted = shape.size() - std::min(shape.size(), SpellOut(terms[i], 0).size());
    const Labels labels = SpellOut(terms[i], dotted);
    if (labels.size() != shape.size()) return misfit();
    most_dotted = std::max(most_dotted, dotted);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!operands[i].emplace(labels[axis], shape[axis]).second) diagonal = true;
      int64_t& size = sizes.try_emplace(labels[axis], 1).first->second;
      if (size == 1) size = shape[axis];
      if (size != shape[axis] && shape[axis] != 1) return misfit();
      ++uses[labels[axis]];
    }
  }

  // Without an arrow, the result has the dots and then the letters that occur once.
  Labels result = SpellOut(arrow == Labels::npos ? "..." : equation.substr(arrow + 2), most_dotted);
  for (const auto& [label, count] : uses) {
    if (arrow == Labels::npos && count == 1 && label >= 'A') result += label;
  }
  Shape shape;
  for (const char label : result) {
    if (!sizes.contains(label)) return misfit();
    shape.push_back(sizes[label]);
  }
  ACCEL_TRY(node.Set(shape));
  node.unmodelled = terms.size() > 2 || (terms.size() == 2 && diagonal);
  if (terms.size() != 2 || diagonal) return absl::OkStatus();
  return AddEinsumLayer(node, operands[0], operands[1], result);
}

absl::Status RecurrentRule(Node& node) {
  ACCEL_ASSIGN(const Shape x, node.ShapeOf(0, 3));
  ACCEL_ASSIGN(Shape w, node.ShapeOf(1, 3));  // Directions x gates' units x inputs.
  ACCEL_ASSIGN(Shape r, node.ShapeOf(2, 3));  // Directions x gates' units x units.
  if (node.op() == "DynamicQuantizeLSTM") {
    w = Transposed(w);
    r = Transposed(r);
  }
  if (w[2] != x[2] || w[0] != r[0] || w[1] != r[1]) {
    return Invalid("the weights {} and {} do not fit the input {}", ShapeText(w), ShapeText(r),
                   ShapeText(x));
  }
  const bool batch_first = node.Int("layout", 0) != 0;
  const int64_t steps = x[batch_first ? 1 : 0], batch = x[batch_first ? 0 : 1];
  const int64_t directions = w[0], units = r[2];
  const Shape state =
      batch_first ? Shape{batch, directions, units} : Shape{directions, batch, units};
  if (const std::optional<Shape>& first = node.in(5).shape;
      first && Elements(*first) != Elements(state)) {
    return Invalid("the initial state {} does not fit the input {}", ShapeText(*first),
                   ShapeText(x));
  }
  ACCEL_TRY(node.SetAll(state));
  ACCEL_TRY(node.Set(batch_first ? Shape{batch, steps, directions, units}
                                 : Shape{steps, directions, batch, units}));
  node.NoteOperands(0, 1);
  node.NoteOperands(0, 2);
  const bool constant = node.in(1).origin || node.in(2).origin;
  const uint64_t repeats = Count(Times(steps, directions)), k = Count(x[2] + units);
  return node.builder.AddLayer({.name = node.name,
                                .m = Count(batch),
                                .n = Count(w[1]),
                                .k = k,
                                .input_elements = SaturatingProduct(Count(batch), k, repeats),
                                .repeats = repeats,
                                .weight_sets = constant ? Count(directions) : 0});
}

}  // namespace

std::span<const Op> MatrixOps() {
  static constexpr Op kOps[] = {
      {"DynamicQuantizeMatMul FusedGemm FusedMatMul FusedMatMulActivation Gemm GemmFastGelu "
       "GemmFloat8 MatMul MatMulInteger MatMulInteger16 MatMulIntegerToFloat QGemm QLinearMatMul "
       "TransposeMatMul",
       MatMulRule, 1, Role::kProduct},
      {"MatMulBnb4 MatMulNBits", PackedMatMulRule, 2, Role::kProduct},
      {"Einsum", EinsumRule, kAllInputs, Role::kProduct},
      {"DynamicQuantizeLSTM GRU LSTM RNN", RecurrentRule, 3, Role::kProduct},
  };
  return kOps;
}

}  // namespace accelstat::onnx_import
