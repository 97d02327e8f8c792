// The shapes, and the values, of what ops make that take a part of a tensor.
#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "firmware-sim/workload/import/tflite/shape_rules.h"
#include "tflite/schema_generated.h"

namespace accelstat::tflite_import {
namespace {

// The indices that are taken along one axis. All of them lie on it.
struct Stretch {
  int64_t first, count, step = 1;
};

// Takes one stretch of each axis.
Sizes Take(const Sizes& from, const std::vector<Stretch>& stretches) {
  Sizes result;
  for (const Stretch& stretch : stretches) result.shape.push_back(stretch.count);
  if (!from.ints) return result;
  Ints taken = {0};
  for (size_t axis = 0; axis < stretches.size(); ++axis) {
    const auto [first, count, step] = stretches[axis];
    Ints deeper;
    for (const int64_t outer : taken) {
      for (int64_t i = 0; i < count; ++i) {
        deeper.push_back(outer * from.shape[axis] + first + i * step);
      }
    }
    taken = std::move(deeper);
  }
  for (int64_t& index : taken) index = (*from.ints)[index];
  result.ints = std::move(taken);
  return result;
}

absl::Status CheckStretch(const Shape& shape, size_t axis, Stretch part) {
  if (part.first >= 0 && part.count >= 0 && part.first + part.count <= shape[axis]) {
    return absl::OkStatus();
  }
  return Invalid("axis {} of {} has no part of {} from index {}", axis, ShapeText(shape),
                 part.count, part.first);
}

absl::StatusOr<Sizes> TakeAlong(const Sizes& from, size_t axis, Stretch part) {
  ACCEL_TRY(CheckStretch(from.shape, axis, part));
  std::vector<Stretch> stretches;
  for (const int64_t size : from.shape) stretches.push_back({0, size});
  stretches[axis] = part;
  return Take(from, stretches);
}

absl::StatusOr<Sizes> Slice(const Node& node) {
  const Shape& shape = node.ShapeOf(0);
  ACCEL_ASSIGN(Ints count, node.IntsOf(2, shape.size()));
  // A loop slices at its counter. The sizes are still known, unless one is "all the rest".
  if (!node.In(1).ints && std::ranges::count(count, -1) == 0) return count;
  ACCEL_ASSIGN(const Ints first, node.IntsOf(1, shape.size()));
  std::vector<Stretch> stretches;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    stretches.push_back({first[axis], count[axis] == -1 ? shape[axis] - first[axis] : count[axis]});
    ACCEL_TRY(CheckStretch(shape, axis, stretches.back()));
  }
  return Take(node.In(0), stretches);
}

// Python's [begin:end:step], where a bound may be left out.
Stretch PythonSlice(int64_t size, std::optional<int64_t> begin, std::optional<int64_t> end,
                    int64_t step) {
  const int64_t low = step > 0 ? 0 : -1, high = low + size;
  const auto bound = [&](int64_t at) { return std::clamp(at < 0 ? at + size : at, low, high); };
  const int64_t first = begin ? bound(*begin) : (step > 0 ? low : high);
  const int64_t stop = end ? bound(*end) : (step > 0 ? high : low);
  return {first, StepsWithin(stop - first, step), step};
}

absl::StatusOr<Sizes> StridedSlice(const Node& node) {
  const Shape& from = node.ShapeOf(0);
  ACCEL_ASSIGN(const Ints begin, node.IntsOf(1));
  ACCEL_ASSIGN(const Ints end, node.IntsOf(2, begin.size()));
  ACCEL_ASSIGN(const Ints steps, node.IntsOf(3, begin.size()));
  const auto& options = node.Options<schema::StridedSlice>();
  Shape shape;
  std::vector<Stretch> stretches;
  const auto take_all_but = [&](size_t last_axes) {
    while (stretches.size() + last_axes < from.size()) {
      shape.push_back(from[stretches.size()]);
      stretches.push_back({0, shape.back()});
    }
  };
  for (size_t i = 0; i < begin.size(); ++i) {
    const auto in = [i](uint32_t mask) { return (mask >> i & 1) != 0; };
    const size_t axis = stretches.size();
    if (in(options.ellipsis_mask())) {
      const uint64_t later = (uint64_t{1} << begin.size()) - (uint64_t{2} << i);
      take_all_but(std::popcount(later & ~uint64_t{options.new_axis_mask()}));
    } else if (in(options.new_axis_mask())) {
      shape.push_back(1);
    } else if (axis == from.size() || steps[i] == 0) {
      return Invalid("it has a step of 0, or more axes than {}", ShapeText(from));
    } else if (in(options.shrink_mask())) {
      const int64_t at = in(options.begin_mask()) ? 0 : begin[i];
      stretches.push_back({at < 0 ? at + from[axis] : at, 1});
      ACCEL_TRY(CheckStretch(from, axis, stretches.back()));
    } else {
      std::optional<int64_t> first, stop;
      if (!in(options.begin_mask())) first = begin[i];
      if (!in(options.end_mask())) stop = end[i] + (options.end_is_offset() ? begin[i] : 0);
      stretches.push_back(PythonSlice(from[axis], first, stop, steps[i]));
      shape.push_back(stretches.back().count);
    }
  }
  take_all_but(0);
  return Sizes(shape, Take(node.In(0), stretches).ints);
}

absl::StatusOr<Sizes> SplitEvenly(const Node& node) {
  const Shape& shape = node.ShapeOf(1);
  ACCEL_ASSIGN(const size_t axis, node.AxisOf(0, shape.size()));
  const int64_t parts = std::ssize(node.op.outputs), size = shape[axis] / parts;
  if (shape[axis] % parts != 0) {
    return Invalid("axis {} of {} does not divide by {}", axis, ShapeText(shape), parts);
  }
  return TakeAlong(node.In(1), axis, {static_cast<int64_t>(node.output) * size, size});
}

absl::StatusOr<Sizes> SplitBySizes(const Node& node) {
  const Shape& shape = node.ShapeOf(0);
  ACCEL_ASSIGN(Ints sizes, node.IntsOf(1, node.op.outputs.size()));
  ACCEL_ASSIGN(const size_t axis, node.AxisOf(2, shape.size()));
  const auto sum = [&](size_t count) {
    return std::accumulate(sizes.data(), sizes.data() + count, int64_t{0});
  };
  const auto rest = std::ranges::find(sizes, -1);
  if (rest != sizes.end()) *rest = shape[axis] - (sum(sizes.size()) + 1);
  if (sum(sizes.size()) != shape[axis]) {
    return Invalid("its parts do not add up to axis {} of {}", axis, ShapeText(shape));
  }
  return TakeAlong(node.In(0), axis, {sum(node.output), sizes[node.output]});
}

absl::StatusOr<Sizes> Unpack(const Node& node) {
  const Shape& shape = node.ShapeOf(0);
  ACCEL_ASSIGN(const size_t axis, AxisIndex(node.Options<schema::Pack>().axis(), shape.size()));
  if (shape[axis] != std::ssize(node.op.outputs)) {
    return Invalid("axis {} of {} is not {}", axis, ShapeText(shape), node.op.outputs.size());
  }
  ACCEL_ASSIGN(Sizes part, TakeAlong(node.In(0), axis, {static_cast<int64_t>(node.output), 1}));
  part.shape.erase(part.shape.begin() + static_cast<ptrdiff_t>(axis));
  return part;
}

absl::StatusOr<Sizes> Gather(const Node& node) {
  const Sizes &from = node.In(0), &indices = node.In(1);
  const auto& options = node.Options<schema::Gather>();
  ACCEL_ASSIGN(const size_t axis, AxisIndex(options.axis(), from.shape.size()));
  const int64_t batch_axes = options.batch_axes();
  ACCEL_ASSIGN(const size_t shared,
               AxisIndex(batch_axes < 0 ? batch_axes - 1 : batch_axes, indices.shape.size() + 1));
  Shape shape = Splice(from.shape, axis, axis + 1, std::span(indices.shape).subspan(shared));
  if (from.shape.size() > 1 || !from.ints || !indices.ints) return shape;
  Ints values = *indices.ints;
  for (int64_t& value : values) {
    ACCEL_TRY(CheckStretch(from.shape, 0, {value, 1}));
    value = (*from.ints)[value];
  }
  return Sizes(shape, values);
}

absl::StatusOr<Sizes> GatherByCoordinates(const Node& node) {
  ACCEL_ASSIGN(Shape indices, node.Ranked(1, 1, kMaxRank));
  const auto coordinates = static_cast<size_t>(indices.back());
  indices.pop_back();
  ACCEL_ASSIGN(const Shape from, node.Ranked(0, coordinates, kMaxRank));
  return Splice(from, 0, coordinates, indices);
}

absl::StatusOr<Sizes> EmbeddingLookup(const Node& node) {
  ACCEL_ASSIGN(const Shape table, node.Ranked(1, 1, kMaxRank));
  return Splice(table, 0, 1, node.ShapeOf(0));
}

absl::StatusOr<Sizes> TopK(const Node& node) {
  ACCEL_ASSIGN(const Shape from, node.Ranked(0, 1, kMaxRank));
  ACCEL_ASSIGN(const Ints count, node.IntsOf(1, 1));
  return Splice(from, from.size() - 1, from.size(), count);
}

}  // namespace

ShapeRule FindSliceRule(const OpCode& code) {
  static const RuleTable<ShapeRule> rules = {
      {"SLICE", Slice},
      {"STRIDED_SLICE", StridedSlice},
      {"SPLIT", SplitEvenly},
      {"SPLIT_V", SplitBySizes},
      {"UNPACK", Unpack},
      {"GATHER", Gather},
      {"GATHER_ND", GatherByCoordinates},
      {"EMBEDDING_LOOKUP", EmbeddingLookup},
      {"TOPK_V2", TopK},
  };
  return rules.Find(code);
}

}  // namespace accelstat::tflite_import
