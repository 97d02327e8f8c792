#include "firmware-sim/workload/import/shape.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace accelstat {

absl::Status CheckShape(const Shape& shape) {
  if (shape.size() > kMaxRank) {
    return Invalid("a shape has {} sizes, past the limit of {}", shape.size(), kMaxRank);
  }
  int64_t room = kMaxTensorElements;
  for (const int64_t size : shape) {
    if (size < 0) return Invalid("the shape {} has a negative size", ShapeText(shape));
    room /= std::max<int64_t>(size, 1);
  }
  if (room == 0)
    return Invalid("the shape {} is past the limit of 2^50 elements", ShapeText(shape));
  return absl::OkStatus();
}

int64_t Elements(std::span<const int64_t> sizes) {
  int64_t elements = 1;
  for (const int64_t size : sizes) elements *= size;
  return elements;
}

std::string ShapeText(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

absl::StatusOr<size_t> AxisIndex(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) return Invalid("there is no axis {} among {}", axis, rank);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

Shape Splice(const Shape& from, size_t first, size_t last, std::span<const int64_t> inserted) {
  Shape shape(from.data(), from.data() + first);
  shape.insert(shape.end(), inserted.begin(), inserted.end());
  shape.insert(shape.end(), from.data() + last, from.data() + from.size());
  return shape;
}

absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[result.size() - shorter.size() + i];
    if (size == 1) size = shorter[i];
    if (size != shorter[i] && shorter[i] != 1) {
      return Invalid("the shapes {} and {} do not match", ShapeText(a), ShapeText(b));
    }
  }
  ACCEL_TRY(CheckShape(result));
  return result;
}

absl::StatusOr<Shape> Reshape(const Shape& from, Shape wanted) {
  const Shape asked = wanted;
  const auto open = std::ranges::find(wanted, -1);
  if (open != wanted.end()) *open = 1;
  ACCEL_TRY(CheckShape(wanted));
  if (open != wanted.end() && Elements(wanted) > 0) *open = Elements(from) / Elements(wanted);
  if (Elements(wanted) != Elements(from)) {
    return Invalid("the shape {} cannot become {}", ShapeText(from), ShapeText(asked));
  }
  return wanted;
}

}  // namespace accelstat
