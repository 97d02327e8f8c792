// The shapes of a tensor's parts along one axis.
#pragma once

#include <algorithm>
#include <numeric>

#include "firmware-sim/workload/import/onnx/tensor.h"

namespace accelstat::onnx_import {

// Lengthens `whole` along `axis`.
inline absl::Status Append(Shape& whole, const Shape& part, size_t axis) {
  // Exporters start from an empty list, whatever the rank of what they add to it.
  if (part == Shape{0}) return absl::OkStatus();
  bool fits = part.size() == whole.size();
  for (size_t i = 0; fits && i < part.size(); ++i) fits = i == axis || part[i] == whole[i];
  if (!fits) {
    return Invalid("the shapes {} and {} cannot be joined on axis {}", ShapeText(whole),
                   ShapeText(part), axis);
  }
  whole[axis] += part[axis];
  return CheckShape(whole);
}

// `count` parts of `each`, the last ones smaller if `size` runs out.
inline Integers EvenParts(int64_t size, int64_t each, size_t count) {
  Integers parts(count);
  for (int64_t& part : parts) size -= part = std::min(each, size);
  return parts;
}

inline absl::Status CheckParts(const Integers& parts, int64_t size) {
  if (std::ranges::all_of(parts, [](int64_t part) { return part >= 0; }) &&
      std::accumulate(parts.begin(), parts.end(), int64_t{0}) == size) {
    return absl::OkStatus();
  }
  return Invalid("the parts do not add up to {}", size);
}

}  // namespace accelstat::onnx_import
