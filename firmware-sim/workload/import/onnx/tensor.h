// What is known about a tensor without running the model.
#pragma once

#include <accel/onnx/onnx.pb.h>

#include <memory>
#include <optional>
#include <vector>

#include "firmware-sim/workload/import/op_graph.h"

namespace accelstat::onnx_import {

// TensorProto.DataType, by number because old versions of onnx.proto lack the newer types.
enum DataType : int32_t {
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11
};

int TypeBits(int32_t type);  // 8 for a type that we do not know.
bool IsInteger(int32_t type);

// Elements in row-major order. A double holds every size exactly, and cannot overflow.
using Values = std::vector<double>;
using Integers = std::vector<int64_t>;

// A tensor or a sequence. It has a `shape`, `items` or a `loss`.
struct Tensor {
  std::optional<Shape> shape;  // It has passed CheckShape.
  int32_t type = 0;
  std::shared_ptr<const Values> values;             // If it is small, and they are known.
  std::shared_ptr<const std::vector<Shape>> items;  // Of a sequence.
  // Where the shape was lost, and why: Unknown(), or Invalid() if the graph contradicts itself.
  absl::Status loss;
  std::optional<uint32_t> origin;  // If it is constant: its origin in Constants.
  int dequantized_bits = 0;        // Of the integers that it was made from, if they had 8 or fewer.
  ActivationId id = 0;
};

// The model may be right, but only running it would tell.
template <typename... Args>
absl::Status Unknown(fmt::format_string<Args...> format, Args&&... args) {
  return Error(absl::StatusCode::kUnknown, format, std::forward<Args>(args)...);
}

// Every integer from the file goes through ToInteger, which clamps it to 2^52 either way, and
// every product of two through Times, which clamps it to 2^60. So short sums cannot overflow.
int64_t ToInteger(double value);
int64_t Times(int64_t a, int64_t b);

// The nearest that `type` can hold.
double RoundToType(double value, int32_t type);

// Nothing if the data was skipped, is external, or is of a type that sizes never have.
std::optional<Values> StoredValues(const onnx::TensorProto& proto, int64_t elements);

uint64_t StoredBytes(const Shape& shape, int32_t type);

// The distance in elements between neighbours on each axis.
Integers Strides(const Shape& shape);
// The same for `shape` broadcast to `rank` axes: 0 on those where it repeats.
Integers BroadcastStrides(const Shape& shape, size_t rank);
// Where element `index` of a view with this shape and these strides lies.
int64_t Offset(int64_t index, const Shape& shape, const Integers& strides);

}  // namespace accelstat::onnx_import
