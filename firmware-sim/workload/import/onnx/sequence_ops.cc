// Ops on sequences of tensors, of which only the shapes are followed.
#include <algorithm>

#include "firmware-sim/workload/import/onnx/ops.h"
#include "firmware-sim/workload/import/onnx/parts.h"

namespace accelstat::onnx_import {
namespace {

absl::Status ReserveItems(Node& node, size_t count) {
  if (node.constants.AffordItems(count)) return absl::OkStatus();
  return Unknown("its sequence is too long to follow");
}

absl::Status SetItems(Node& node, std::vector<Shape> items) {
  node.outputs[0].items = std::make_shared<const std::vector<Shape>>(std::move(items));
  return absl::OkStatus();
}

absl::StatusOr<const std::vector<Shape>*> ItemsOf(const Node& node) {
  if (node.in(0).items) return node.in(0).items.get();
  return Unknown("its sequence is not known");
}

absl::Status SplitToSequenceRule(Node& node) {
  const Shape& from = node.shape(0);
  ACCEL_ASSIGN(const size_t axis, node.Axis(0, from.size()));
  ACCEL_ASSIGN(Integers parts, node.Ints("split", 1));
  const bool even = node.shape(1).empty();
  const int64_t each = parts.empty() ? 1 : std::max<int64_t>(parts[0], 1);
  const size_t count = even ? Count((from[axis] + each - 1) / each) : parts.size();
  ACCEL_TRY(ReserveItems(node, count));
  if (even) parts = EvenParts(from[axis], each, count);
  ACCEL_TRY(CheckParts(parts, from[axis]));
  const bool keep = node.has(1) || node.Int("keepdims", 1) != 0;
  std::vector<Shape> items(count);
  for (size_t i = 0; i < count; ++i) {
    items[i] = Splice(from, axis, axis + 1, keep ? Shape{parts[i]} : Shape{});
  }
  return SetItems(node, std::move(items));
}

absl::Status SequenceConstructRule(Node& node) {
  ACCEL_TRY(ReserveItems(node, node.inputs.size()));
  std::vector<Shape> items(node.inputs.size());
  for (size_t i = 0; i < items.size(); ++i) {
    ACCEL_ASSIGN(items[i], node.ShapeOf(i));
  }
  return SetItems(node, std::move(items));
}

// SequenceAt, SequenceErase and SequenceInsert. Without a position they work on the end.
absl::Status SequenceItemRule(Node& node) {
  ACCEL_ASSIGN(const std::vector<Shape>* from, ItemsOf(node));
  const bool insert = node.op() == "SequenceInsert";
  ACCEL_ASSIGN(const Integers given, node.Ints("position", insert ? 2 : 1));
  const int64_t size = std::ssize(*from), last = insert ? size : size - 1;
  int64_t position = given.empty() ? last : given[0];
  if (position < 0) position += size;
  if (position < 0 || position > last) return Invalid("the position is not among {} items", size);
  if (node.op() == "SequenceAt") return node.Set((*from)[Count(position)]);
  ACCEL_TRY(ReserveItems(node, from->size() + 1));
  std::vector<Shape> items = *from;
  if (insert) {
    ACCEL_ASSIGN(const Shape item, node.ShapeOf(1));
    items.insert(items.begin() + position, item);
  } else {
    items.erase(items.begin() + position);
  }
  return SetItems(node, std::move(items));
}

absl::Status SequenceLengthRule(Node& node) {
  ACCEL_ASSIGN(const std::vector<Shape>* items, ItemsOf(node));
  node.outputs[0].type = kInt64;
  return node.Set({}, true, [&](int64_t) { return static_cast<double>(items->size()); });
}

absl::Status ConcatFromSequenceRule(Node& node) {
  ACCEL_ASSIGN(const std::vector<Shape>* items, ItemsOf(node));
  if (items->empty()) return Invalid("its sequence is empty");
  ACCEL_TRY(ReserveItems(node, items->size()));
  Shape shape = items->front();
  const bool stack = node.Int("new_axis", 0) != 0;
  ACCEL_ASSIGN(const size_t axis, node.Axis(0, shape.size() + (stack ? 1 : 0)));
  if (stack) {
    shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), std::ssize(*items));
  } else {
    for (size_t i = 1; i < items->size(); ++i) ACCEL_TRY(Append(shape, (*items)[i], axis));
  }
  return node.Set(shape);
}

}  // namespace

std::span<const Op> SequenceOps() {
  static constexpr Op kOps[] = {
      {"SplitToSequence", SplitToSequenceRule, 1, Role::kCarrier},
      {"SequenceConstruct SequenceEmpty", SequenceConstructRule, 0},
      {"SequenceAt SequenceErase SequenceInsert", SequenceItemRule, 0},
      {"SequenceLength", SequenceLengthRule, 0},
      {"ConcatFromSequence", ConcatFromSequenceRule, 0},
  };
  return kOps;
}

}  // namespace accelstat::onnx_import
