// A TFLite file's tensors and operators, copied out of the flatbuffer and checked.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "firmware-sim/workload/import/shape.h"
#include "firmware-sim/workload/import/tflite/flat_reader.h"
#include "firmware-sim/workload/import/tflite/op_names.h"

namespace accelstat::tflite_import {

// Integer tensors up to this size have their values followed, since shapes are made of them.
inline constexpr size_t kMaxIntsFollowed = 32;
inline constexpr int64_t kAbsent = -1;

// A checked shape, and the values too if they are known. A product of two values cannot overflow.
struct Sizes {
  Sizes(Shape sizes = {}, std::optional<Ints> values = {})
      : shape(std::move(sizes)), ints(std::move(values)) {}

  Shape shape;
  std::optional<Ints> ints;  // One for each element.
};

// A tensor as the file describes it.
struct Tensor {
  uint64_t id = 0;  // Unique in the file.
  std::string name;
  Sizes stored;               // A dynamic axis mostly holds 1, as a placeholder.
  bool has_shape = false;     // Old converters leave some out, and those look like scalars.
  uint32_t dynamic_axes = 0;  // A bit for each.
  int8_t type = 0;
  bool constant = false;
  bool variable = false;
  int64_t writer = kAbsent;  // The operator that makes it.

  bool dynamic(size_t axis) const { return (dynamic_axes >> axis & 1) != 0; }
  bool fixed() const { return has_shape && dynamic_axes == 0; }
  bool eight_bit() const;        // An integer of 8 bits or fewer.
  bool may_hold_sizes() const;   // An integer of 32 or 64 bits.
  uint64_t bits() const;         // Of an element.
  uint64_t dense_bytes() const;  // Its elements at its type.
  // Forgets the values unless they suit this tensor and keep the promises of Sizes.
  void DropUnfitInts(Sizes& sizes) const;
};

// Its tensors exist, but an input may be kAbsent.
struct Operator {
  const OpCode* code = nullptr;
  Ints inputs;
  Ints outputs;
  uint64_t options = 0;  // The position of its table.
  Extent custom_options;
};

// Its operators are in an order in which they can run.
struct Subgraph {
  std::vector<Tensor> tensors;
  std::vector<Operator> operators;
  Ints inputs;
  Ints outputs;

  std::string Place(const Operator& op) const;  // "CONV_2D 'its output'", for messages.
};

// Reads each subgraph when it is first asked for. What it gives lasts as long as it does.
class GraphFile {
 public:
  // Errors go to `source`, which must outlive it.
  explicit GraphFile(FileSource& source);

  absl::StatusOr<const Subgraph*> Load(int64_t index);

  FlatReader& reader() { return reader_; }
  size_t signatures() const { return signatures_; }

 private:
  Extent Locate(Extent inside, Extent after);
  absl::StatusOr<Tensor> ReadTensor(uint64_t position);
  absl::StatusOr<Operator> ReadOperator(uint64_t position);
  absl::StatusOr<Subgraph> ReadSubgraph(uint64_t position);

  FileSource& source_;
  FlatReader reader_;
  std::vector<OpCode> codes_;
  std::vector<Extent> buffers_;
  std::vector<uint64_t> subgraph_positions_;
  std::map<int64_t, Subgraph> subgraphs_;
  size_t signatures_ = 0;
  size_t tensors_ = 0;
  size_t operators_ = 0;
};

}  // namespace accelstat::tflite_import
