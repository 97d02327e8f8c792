// The shapes of what ops make that reshape, join or grow tensors, or that turn shapes into values.
#include <algorithm>

#include "firmware-sim/workload/import/tflite/shape_rules.h"
#include "tflite/schema_generated.h"

namespace accelstat::tflite_import {
namespace {

Shape WithAxis(Shape shape, size_t axis, int64_t size) {
  shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), size);
  return shape;
}

Ints ListInOptions(const Node& node) {
  return node.reader.Values(node.Options<schema::IntList>().values(), kMaxRank,
                            "axes in an option");
}

absl::StatusOr<Sizes> ReshapeRule(const Node& node) {
  Shape wanted;
  if (node.ShapeOf(1).size() == 1) {
    ACCEL_ASSIGN(wanted, node.IntsOf(1));
  } else {
    wanted = ListInOptions(node);
    if (wanted == Shape{0}) wanted.clear();  // How old converters wrote a scalar.
  }
  ACCEL_ASSIGN(const Shape shape, Reshape(node.ShapeOf(0), wanted));
  return Sizes(shape, node.In(0).ints);
}

absl::StatusOr<Sizes> Squeeze(const Node& node) {
  Sizes result = node.In(0);
  const Ints axes = ListInOptions(node);
  for (const int64_t axis : axes) {
    ACCEL_ASSIGN(const size_t index, AxisIndex(axis, result.shape.size()));
    if (node.ShapeOf(0)[index] != 1) {
      return Invalid("axis {} of {} is not 1", axis, ShapeText(node.ShapeOf(0)));
    }
    result.shape[index] = kAbsent;
  }
  std::erase(result.shape, axes.empty() ? 1 : kAbsent);
  return result;
}

absl::StatusOr<Sizes> ExpandDims(const Node& node) {
  ACCEL_ASSIGN(const size_t axis, node.AxisOf(1, node.ShapeOf(0).size() + 1));
  return Sizes(WithAxis(node.ShapeOf(0), axis, 1), node.In(0).ints);
}

absl::StatusOr<Sizes> Transpose(const Node& node) {
  const Shape& from = node.ShapeOf(0);
  ACCEL_ASSIGN(Shape shape, node.IntsOf(1, from.size()));
  for (int64_t& size : shape) {
    ACCEL_ASSIGN(const size_t axis, AxisIndex(size, from.size()));
    size = from[axis];
  }
  return shape;
}

// Joins the inputs along an axis, which each of them first gains if it is `new_axis`.
absl::StatusOr<Sizes> Join(const Node& node, int64_t wanted_axis, bool new_axis) {
  const Shape& first = node.ShapeOf(0);
  ACCEL_ASSIGN(const size_t axis, AxisIndex(wanted_axis, first.size() + (new_axis ? 1 : 0)));
  Sizes result(new_axis ? WithAxis(first, axis, 0) : first);
  result.shape[axis] = 0;
  if (axis == 0) result.ints.emplace();
  for (size_t input = 0; input < node.op.inputs.size(); ++input) {
    const auto& [shape, ints] = node.In(input);
    Shape others = shape;
    if (!new_axis && shape.size() == first.size()) others[axis] = first[axis];
    if (others != first) {
      return Invalid("the shapes {} and {} cannot be joined", ShapeText(first), ShapeText(shape));
    }
    result.shape[axis] = Times(result.shape[axis] + (new_axis ? 1 : shape[axis]), 1);
    if (!ints) result.ints.reset();
    if (ints && result.ints) result.ints->insert(result.ints->end(), ints->begin(), ints->end());
  }
  return result;
}

absl::StatusOr<Sizes> Concatenate(const Node& node) {
  return Join(node, node.Options<schema::Axis>().axis(), false);
}

absl::StatusOr<Sizes> Pack(const Node& node) {
  return Join(node, node.Options<schema::Pack>().axis(), true);
}

absl::StatusOr<Sizes> Pad(const Node& node) {
  Shape shape = node.ShapeOf(0);
  ACCEL_ASSIGN(const Ints pads, node.IntsOf(1, 2 * shape.size()));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] += pads[2 * axis] + pads[2 * axis + 1];
  }
  return shape;
}

absl::StatusOr<Sizes> Tile(const Node& node) {
  Shape shape = node.ShapeOf(0);
  ACCEL_ASSIGN(const Ints copies, node.IntsOf(1, shape.size()));
  std::ranges::transform(shape, copies, shape.begin(), Times);
  return shape;
}

absl::StatusOr<Sizes> Resize(const Node& node) {
  ACCEL_ASSIGN(const Shape from, node.Ranked(0, 4));
  ACCEL_ASSIGN(const Ints sides, node.IntsOf(1, 2));
  return Shape{from[0], sides[0], sides[1], from[3]};
}

// Moves a factor of `block` from one axis to another.
absl::Status MoveBlock(Shape& shape, size_t from, size_t to, int64_t block) {
  if (block < 1 || shape[from] % block != 0) {
    return Invalid("axis {} of {} does not divide by {}", from, ShapeText(shape), block);
  }
  shape[from] /= block;
  shape[to] = Times(shape[to], block);
  return absl::OkStatus();
}

template <bool kToDepth>
absl::StatusOr<Sizes> SpaceAndDepth(const Node& node) {
  ACCEL_ASSIGN(Shape shape, node.Ranked(0, 4));
  const int64_t block = node.Options<schema::Block>().size();
  for (const size_t side : {1, 2}) {
    ACCEL_TRY(kToDepth ? MoveBlock(shape, side, 3, block) : MoveBlock(shape, 3, side, block));
  }
  return shape;
}

// The pair that stands around a dilated convolution. One pads first, and the other crops last.
template <bool kToBatch>
absl::StatusOr<Sizes> SpaceAndBatch(const Node& node) {
  ACCEL_ASSIGN(Shape shape, node.Ranked(0, 3, 4));
  ACCEL_ASSIGN(const Ints blocks, node.IntsOf(1, shape.size() - 2));
  ACCEL_ASSIGN(const Ints margins, node.IntsOf(2, 2 * blocks.size()));
  for (size_t i = 0; i < blocks.size(); ++i) {
    const int64_t margin = margins[2 * i] + margins[2 * i + 1];
    if (kToBatch) {
      shape[i + 1] += margin;
      ACCEL_TRY(MoveBlock(shape, i + 1, 0, blocks[i]));
    } else {
      ACCEL_TRY(MoveBlock(shape, 0, i + 1, blocks[i]));
      ACCEL_TRY(CheckShape(shape));
      shape[i + 1] -= margin;
    }
  }
  return shape;
}

absl::StatusOr<Sizes> OneHot(const Node& node) {
  const Shape& indices = node.ShapeOf(0);
  ACCEL_ASSIGN(const Ints depth, node.IntsOf(1, 1));
  ACCEL_ASSIGN(const size_t axis,
               AxisIndex(node.Options<schema::Axis>().axis(), indices.size() + 1));
  return WithAxis(indices, axis, depth[0]);
}

Sizes ListOf(const Ints& values) { return {Shape{std::ssize(values)}, values}; }

absl::StatusOr<Sizes> ShapeAsValues(const Node& node) { return ListOf(node.ShapeOf(0)); }

absl::StatusOr<Sizes> RankAsValue(const Node& node) {
  return Sizes({}, Ints{std::ssize(node.ShapeOf(0))});
}

template <size_t kInput>
absl::StatusOr<Sizes> ValuesAsShape(const Node& node) {
  return node.IntsOf(kInput);
}

absl::StatusOr<Sizes> BroadcastArguments(const Node& node) {
  ACCEL_ASSIGN(const Shape a, node.IntsOf(0));
  ACCEL_ASSIGN(const Shape b, node.IntsOf(1));
  ACCEL_ASSIGN(const Shape both, Broadcast(a, b));
  return ListOf(both);
}

absl::StatusOr<Sizes> Range(const Node& node) {
  ACCEL_ASSIGN(const Ints start, node.IntsOf(0, 1));
  ACCEL_ASSIGN(const Ints limit, node.IntsOf(1, 1));
  ACCEL_ASSIGN(const Ints step, node.IntsOf(2, 1));
  if (step[0] == 0) return Invalid("its step is 0");
  const int64_t count = StepsWithin(limit[0] - start[0], step[0]);
  if (count > static_cast<int64_t>(kMaxIntsFollowed)) return Shape{count};
  Ints values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = start[0] + i * step[0];
  return ListOf(values);
}

}  // namespace

ShapeRule FindLayoutRule(const OpCode& code) {
  static const RuleTable<ShapeRule> rules = {
      {"RESHAPE", ReshapeRule},
      {"SQUEEZE", Squeeze},
      {"EXPAND_DIMS", ExpandDims},
      {"TRANSPOSE", Transpose},
      {"CONCATENATION", Concatenate},
      {"PACK", Pack},
      {"PAD PADV2 MIRROR_PAD", Pad},
      {"TILE", Tile},
      {"RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", Resize},
      {"SPACE_TO_DEPTH", SpaceAndDepth<true>},
      {"DEPTH_TO_SPACE", SpaceAndDepth<false>},
      {"SPACE_TO_BATCH_ND", SpaceAndBatch<true>},
      {"BATCH_TO_SPACE_ND", SpaceAndBatch<false>},
      {"ONE_HOT", OneHot},
      {"SHAPE", ShapeAsValues},
      {"RANK", RankAsValue},
      {"FILL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM", ValuesAsShape<0>},
      {"BROADCAST_TO SPARSE_TO_DENSE", ValuesAsShape<1>},
      {"SCATTER_ND", ValuesAsShape<2>},
      {"BROADCAST_ARGS", BroadcastArguments},
      {"RANGE", Range},
  };
  return rules.Find(code);
}

}  // namespace accelstat::tflite_import
