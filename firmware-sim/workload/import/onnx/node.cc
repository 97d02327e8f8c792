#include "firmware-sim/workload/import/onnx/node.h"

#include <algorithm>

#include "firmware-sim/workload/import/onnx/bounds.h"
#include "proto/base/text.h"

namespace accelstat::onnx_import {

const Tensor& Node::in(size_t input) const {
  static const Tensor kLeftOut;
  return has(input) ? *inputs[input] : kLeftOut;
}

const Shape& Node::shape(size_t input) const {
  static const Shape kNone;
  const Tensor& tensor = in(input);
  return tensor.shape ? *tensor.shape : kNone;
}

absl::StatusOr<Shape> Node::ShapeOf(size_t input) const {
  if (in(input).shape) return shape(input);
  ACCEL_TRY(in(input).loss);
  return Invalid("input {} is {}", input, has(input) ? "a sequence" : "missing");
}

absl::StatusOr<Shape> Node::ShapeOf(size_t input, size_t rank) const {
  if (!in(input).shape || shape(input).size() == rank) return ShapeOf(input);
  return Invalid("input {} is {}, and must have {} axes", input, ShapeText(shape(input)), rank);
}

const onnx::AttributeProto* Node::Find(std::string_view attribute) const {
  const auto found = attributes.find(attribute);
  return found == attributes.end() ? nullptr : found->second;
}

int64_t Node::Int(std::string_view attribute, int64_t otherwise) const {
  const onnx::AttributeProto* found = Find(attribute);
  return found != nullptr ? ToInteger(static_cast<double>(found->i())) : otherwise;
}

std::string_view Node::Text(std::string_view attribute) const {
  const onnx::AttributeProto* found = Find(attribute);
  return found != nullptr ? std::string_view(found->s()) : "";
}

absl::StatusOr<size_t> Node::Axis(int64_t otherwise, size_t rank) const {
  return AxisIndex(Int("axis", otherwise), rank);
}

absl::StatusOr<Values> Node::Numbers(std::string_view attribute, size_t input) const {
  const auto copy = [](const auto& list) -> absl::StatusOr<Values> {
    if (static_cast<size_t>(list.size()) > kMaxListItems) {
      return Invalid("a list is past the limit of {} numbers", kMaxListItems);
    }
    return Values(list.begin(), list.end());
  };
  if (known(input)) return copy(*in(input).values);
  if (has(input)) {
    ACCEL_ASSIGN(const Shape sizes, ShapeOf(input));
    if (Elements(sizes) == 0) return Values();
    return Unknown("the values of {} are not known", Quote(proto.input(static_cast<int>(input))));
  }
  const onnx::AttributeProto* found = Find(attribute);
  if (found == nullptr) return Values();
  if (found->has_i()) return Values{static_cast<double>(found->i())};
  if (found->has_f()) return Values{found->f()};
  return found->ints().empty() ? copy(found->floats()) : copy(found->ints());
}

absl::StatusOr<Integers> Node::Ints(std::string_view attribute, size_t input) const {
  ACCEL_ASSIGN(const Values values, Numbers(attribute, input));
  Integers integers(values.size());
  std::ranges::transform(values, integers.begin(), ToInteger);
  return integers;
}

absl::StatusOr<double> Node::Number(std::string_view attribute, size_t input) const {
  ACCEL_ASSIGN(const Values values, Numbers(attribute, input));
  if (values.size() != 1) return Invalid("{} must be one number", attribute);
  return values[0];
}

absl::StatusOr<std::vector<size_t>> Node::Axes(size_t input, size_t rank) const {
  ACCEL_ASSIGN(const Integers given, Ints("axes", input));
  std::vector<size_t> axes;
  for (const int64_t axis : given) {
    ACCEL_ASSIGN(const size_t index, AxisIndex(axis, rank));
    if (std::ranges::count(axes, index) > 0) return Invalid("axis {} is named twice", index);
    axes.push_back(index);
  }
  return axes;
}

absl::Status Node::Set(Shape shape, size_t output) {
  ACCEL_TRY(CheckShape(shape));
  if (output < outputs.size()) outputs[output].shape = std::move(shape);
  return absl::OkStatus();
}

absl::Status Node::SetAll(const Shape& shape) {
  for (size_t i = 0; i < outputs.size(); ++i) ACCEL_TRY(Set(shape, i));
  return absl::OkStatus();
}

absl::Status Node::Set(Shape shape, bool inputs_known, absl::FunctionRef<double(int64_t)> element,
                       size_t output) {
  ACCEL_TRY(Set(shape, output));
  const int64_t count = Elements(shape);
  if (output >= outputs.size() || !(inputs_known || count == 0)) return absl::OkStatus();
  if (!constants.Afford(count)) return absl::OkStatus();
  Values values(Count(count));
  for (int64_t i = 0; i < count; ++i) {
    values[Count(i)] = RoundToType(element(i), outputs[output].type);
  }
  outputs[output].values = std::make_shared<const Values>(std::move(values));
  return absl::OkStatus();
}

absl::Status Node::SetReshaped(Shape shape) {
  ACCEL_TRY(Set(std::move(shape)));
  outputs[0].values = in(0).values;
  return absl::OkStatus();
}

void Node::NoteOperands(size_t data, size_t weight) {
  if (const std::optional<uint32_t> origin = in(weight).origin) weights.push_back(*origin);
  // QLinearConv, QGemm, MatMulInteger and the like always multiply small integers.
  const bool integer_op = op().starts_with("Q") || op().starts_with("DynamicQuantize") ||
                          op().ends_with("Integer") || op().ends_with("IntegerToFloat");
  if (!integer_op && (in(data).dequantized_bits == 0 || in(weight).dequantized_bits == 0))
    builder.NoteNotEightBit();
  if (in(weight).dequantized_bits > 0) builder.NoteWeightBits(Count(in(weight).dequantized_bits));
}

}  // namespace accelstat::onnx_import
