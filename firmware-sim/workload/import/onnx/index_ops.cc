// Ops that take tensors apart and put them together.
#include <algorithm>
#include <numeric>

#include "firmware-sim/workload/import/onnx/bounds.h"
#include "firmware-sim/workload/import/onnx/ops.h"
#include "firmware-sim/workload/import/onnx/parts.h"

namespace accelstat::onnx_import {
namespace {

// An index from either end. One that is out of range would fail in a real run; here it is clamped.
int64_t Position(double index, int64_t size) {
  const int64_t given = ToInteger(index);
  return std::max<int64_t>(std::min(given < 0 ? given + size : given, size - 1), 0);
}

bool CanIndex(const Node& node) {
  return node.known(0) && node.known(1) && Elements(node.shape(0)) > 0;
}

absl::Status SliceRule(Node& node) {
  const Shape& from = node.shape(0);
  ACCEL_ASSIGN(const Integers starts, node.Ints("starts", 1));
  ACCEL_ASSIGN(const Integers ends, node.Ints("ends", 2));
  ACCEL_ASSIGN(std::vector<size_t> axes, node.Axes(3, from.size()));
  ACCEL_ASSIGN(Integers steps, node.Ints("steps", 4));
  if (axes.empty()) {
    axes.resize(std::min(starts.size(), from.size()));
    std::iota(axes.begin(), axes.end(), 0);
  }
  if (steps.empty()) steps.assign(axes.size(), 1);
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    return Invalid("starts, ends, axes and steps differ in length");
  }
  Shape shape = from;
  Integers strides = Strides(from);
  int64_t first = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = from[axes[i]], step = steps[i];
    if (step == 0) return Invalid("a step is 0");
    const auto bound = [&](int64_t index, int64_t lowest) {
      return std::min(std::max(index < 0 ? index + size : index, lowest), size - (step < 0));
    };
    const int64_t start = bound(starts[i], 0), end = bound(ends[i], step < 0 ? -1 : 0);
    const int64_t span = std::max<int64_t>(step > 0 ? end - start : start - end, 0);
    shape[axes[i]] = (span + std::abs(step) - 1) / std::abs(step);
    first += start * strides[axes[i]];
    strides[axes[i]] = Times(strides[axes[i]], step);
  }
  return node.Set(shape, node.known(0),
                  [&](int64_t i) { return node.at(0, first + Offset(i, shape, strides)); });
}

absl::Status GatherRule(Node& node) {
  const Shape& from = node.shape(0);
  ACCEL_ASSIGN(const size_t axis, node.Axis(0, from.size()));
  const int64_t inner = Strides(from)[axis], picks = Elements(node.shape(1));
  return node.Set(Splice(from, axis, axis + 1, node.shape(1)), CanIndex(node), [&](int64_t i) {
    const int64_t pick = Position(node.at(1, i / inner % picks), from[axis]);
    return node.at(0, (i / inner / picks * from[axis] + pick) * inner + i % inner);
  });
}

absl::Status GatherQuantizedRule(Node& node) {
  Shape from = node.shape(0);
  ACCEL_ASSIGN(const size_t axis, AxisIndex(node.Int("gather_axis", 0), from.size()));
  // Each uint8 packs several elements.
  if (node.in(0).type == kUint8) from.back() *= 8 / std::clamp<int64_t>(node.Int("bits", 4), 1, 8);
  node.outputs[0].type = node.in(2).type;
  return node.Set(Splice(from, axis, axis + 1, node.shape(1)));
}

absl::Status GatherElementsRule(Node& node) {
  return node.Set(node.shape(1), node.shape(0).size() == 1 && CanIndex(node),
                  [&](int64_t i) { return node.at(0, Position(node.at(1, i), node.shape(0)[0])); });
}

absl::Status GatherNdRule(Node& node) {
  const Shape& from = node.shape(0);
  Shape shape = node.shape(1);
  const int64_t batch = node.Int("batch_dims", 0);
  if (shape.empty() || batch < 0 || batch + shape.back() > std::ssize(from)) {
    return Invalid("the indices {} do not fit {}", ShapeText(shape), ShapeText(from));
  }
  const auto rest = from.begin() + batch + shape.back();
  shape.pop_back();
  shape.insert(shape.end(), rest, from.end());
  return node.Set(shape);
}

// PyTorch writes `sizes[i] = n` as a scatter into a list.
absl::Status ScatterNdRule(Node& node) {
  const Shape& shape = node.shape(0);
  const bool simple = shape.size() == 1 && CanIndex(node) && node.known(2) &&
                      Elements(node.shape(1)) == Elements(node.shape(2)) &&
                      Elements(node.shape(1)) <= kMaxTinyElements &&
                      (node.Text("reduction").empty() || node.Text("reduction") == "none");
  return node.Set(shape, simple, [&](int64_t i) {
    for (int64_t update = Elements(node.shape(1)); update-- > 0;) {
      if (Position(node.at(1, update), shape[0]) == i) return node.at(2, update);
    }
    return node.at(0, i);
  });
}

absl::Status ConcatRule(Node& node) {
  Shape shape = node.shape(0);
  for (size_t i = 1; shape == Shape{0} && i < node.inputs.size(); ++i) shape = node.shape(i);
  ACCEL_ASSIGN(const size_t axis, node.Axis(1, shape.size()));
  shape[axis] = 0;
  bool known = true;
  std::vector<uint32_t> origins;
  Integers ends;  // Of each input, along the axis.
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    ACCEL_TRY(Append(shape, node.shape(i), axis));
    ends.push_back(shape[axis]);
    known = known && (node.known(i) || Elements(node.shape(i)) == 0);
    if (const std::optional<uint32_t> origin = node.in(i).origin) origins.push_back(*origin);
  }
  if (origins.size() == node.inputs.size()) {
    node.outputs[0].origin = node.constants.JoinOrigins(std::move(origins));
  }
  const int64_t inner = Strides(shape)[axis];
  return node.Set(shape, known, [&](int64_t i) {
    const int64_t place = i / inner % shape[axis], outer = i / inner / shape[axis];
    const size_t input = Count(std::ranges::upper_bound(ends, place) - ends.begin());
    const int64_t size = node.shape(input)[axis];
    return node.at(input, (outer * size + place - (ends[input] - size)) * inner + i % inner);
  });
}

// After the result's scale and zero point, each part comes with its own.
absl::Status QLinearConcatRule(Node& node) {
  node.outputs[0].type = node.in(2).type;
  Shape shape = node.shape(2);
  ACCEL_ASSIGN(const size_t axis, node.Axis(1, shape.size()));
  for (size_t i = 5; i < node.inputs.size(); i += 3) ACCEL_TRY(Append(shape, node.shape(i), axis));
  return node.Set(shape);
}

absl::Status SplitRule(Node& node) {
  const Shape& from = node.shape(0);
  ACCEL_ASSIGN(const size_t axis, node.Axis(0, from.size()));
  ACCEL_ASSIGN(Integers parts, node.Ints("split", 1));
  const int64_t count = std::ssize(node.outputs);
  if (parts.empty()) parts = EvenParts(from[axis], (from[axis] + count - 1) / count, Count(count));
  if (std::ssize(parts) != count) return Invalid("split does not fit its {} outputs", count);
  ACCEL_TRY(CheckParts(parts, from[axis]));
  const Integers strides = Strides(from);
  int64_t first = 0;
  for (size_t output = 0; output < parts.size(); ++output) {
    const Shape shape = Splice(from, axis, axis + 1, Shape{parts[output]});
    const auto element = [&](int64_t i) { return node.at(0, first + Offset(i, shape, strides)); };
    ACCEL_TRY(node.Set(shape, node.known(0), element, output));
    first += parts[output] * strides[axis];
  }
  return absl::OkStatus();
}

}  // namespace

std::span<const Op> IndexOps() {
  static constexpr Op kOps[] = {
      {"Slice DynamicSlice", SliceRule, 1, Role::kCarrier},
      {"Split", SplitRule, 1, Role::kCarrier},
      {"Gather", GatherRule, 2},
      {"GatherBlockQuantized", GatherQuantizedRule, 2},
      {"GatherElements", GatherElementsRule, 2},
      {"GatherND", GatherNdRule, 2},
      {"ScatterND", ScatterNdRule},
      {"Concat", ConcatRule, kAllInputs},
      {"QLinearConcat", QLinearConcatRule, kAllInputs},
  };
  return kOps;
}

}  // namespace accelstat::onnx_import
