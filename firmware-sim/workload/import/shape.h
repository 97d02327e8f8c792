// Tensor shapes, and the rules about them that ONNX and TFLite share.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "proto/base/status.h"

namespace accelstat {

inline constexpr size_t kMaxRank = 16;
inline constexpr int64_t kMaxTensorElements = int64_t{1} << 50;

using Shape = std::vector<int64_t>;

// Readers keep only shapes that pass: at most kMaxRank sizes, none negative, and the product of
// those above 0 at most kMaxTensorElements. So no product of a shape's sizes overflows.
absl::Status CheckShape(const Shape& shape);

// Of a checked shape, or of part of one.
int64_t Elements(std::span<const int64_t> sizes);

std::string ShapeText(const Shape& shape);  // "1x3x224x224", or "scalar".

// An axis counted from either end, as an index.
absl::StatusOr<size_t> AxisIndex(int64_t axis, size_t rank);

// `from`, with its axes from `first` up to `last` replaced by `inserted`.
Shape Splice(const Shape& from, size_t first, size_t last, std::span<const int64_t> inserted);

// By NumPy's rule.
absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b);

// `wanted` with its one -1, if any, replaced by what is left of `from`'s elements.
absl::StatusOr<Shape> Reshape(const Shape& from, Shape wanted);

}  // namespace accelstat
