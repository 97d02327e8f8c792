#include "firmware-sim/workload/import/tflite/graph.h"

#include <algorithm>
#include <array>
#include <limits>

#include "proto/base/text.h"
#include "tflite/schema_generated.h"

namespace accelstat::tflite_import {
namespace {

constexpr size_t kMaxItems = 1 << 18;  // Tensors, operators and buffers, each.
constexpr size_t kMaxSubgraphs = 1 << 16;
constexpr size_t kMaxOpCodes = 4096;
constexpr size_t kOpNameBytesShown = 60;
constexpr size_t kMaxOperands = 1 << 14;  // The inputs, or the outputs, of an operator or subgraph.

enum TensorType : int8_t { kInt32 = 2, kUint8, kInt64, kInt8 = 9, kInt4 = 17, kInt2 = 19, kUint4 };

// By type. Strings and handles, which are never weights, take a byte like an unknown type.
constexpr std::array<uint8_t, 21> kTypeBits = {32,  16, 32, 8, 64, 8,  8, 16, 64, 8, 64,
                                               128, 64, 8,  8, 32, 16, 4, 16, 2,  4};

uint64_t TypeBits(int8_t type) {
  return type >= 0 && type < std::ssize(kTypeBits) ? kTypeBits[static_cast<uint8_t>(type)] : 8;
}

absl::Status CheckIndices(const Ints& indices, int64_t least, const Subgraph& graph) {
  for (const int64_t index : indices) {
    if (index < least || index >= std::ssize(graph.tensors)) {
      return Invalid("there is no tensor {} among {}", index, graph.tensors.size());
    }
  }
  return absl::OkStatus();
}

// Only state may be read before it is written.
absl::Status CheckOrder(const Subgraph& graph) {
  for (int64_t step = 0; step < std::ssize(graph.operators); ++step) {
    const Operator& op = graph.operators[step];
    for (const int64_t input : op.inputs) {
      if (input == kAbsent) continue;
      const Tensor& tensor = graph.tensors[input];
      if (tensor.writer >= step && !tensor.variable) {
        return Invalid("{}: reads {} before it is made: the graph has a cycle or is out of order",
                       graph.Place(op), Quote(tensor.name));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool Tensor::eight_bit() const {
  return type == kUint8 || type == kInt8 || type == kInt4 || type == kUint4 || type == kInt2;
}

bool Tensor::may_hold_sizes() const { return type == kInt32 || type == kInt64; }

uint64_t Tensor::bits() const { return TypeBits(type); }

uint64_t Tensor::dense_bytes() const {
  return (static_cast<uint64_t>(Elements(stored.shape)) * TypeBits(type) + 7) / 8;
}

void Tensor::DropUnfitInts(Sizes& sizes) const {
  if (!sizes.ints) return;
  const Ints& ints = *sizes.ints;
  const auto small = [](int64_t value) { return value == static_cast<int32_t>(value); };
  const bool fit = may_hold_sizes() && ints.size() <= kMaxIntsFollowed &&
                   std::ssize(ints) == Elements(sizes.shape) &&
                   (!ints.empty() || sizes.shape.size() == 1) && std::ranges::all_of(ints, small);
  if (!fit) sizes.ints.reset();
}

std::string Subgraph::Place(const Operator& op) const {
  const std::string kind = Printable(op.code->name.substr(0, kOpNameBytesShown));
  return op.outputs.empty() ? kind : kind + " " + Quote(tensors[op.outputs[0]].name);
}

GraphFile::GraphFile(FileSource& source) : source_(source), reader_(source, source.whole()) {
  const auto& model = reader_.Root<schema::Model>();
  const auto codes = reader_.Positions(model.operator_codes(), kMaxOpCodes, "kinds of operator");
  const auto buffers = reader_.Positions(model.buffers(), kMaxItems, "buffers");
  subgraph_positions_ = reader_.Positions(model.subgraphs(), kMaxSubgraphs, "subgraphs");
  if (model.signatures() != nullptr) signatures_ = model.signatures()->size();

  for (const uint64_t position : codes) {
    const auto& code = reader_.Open<schema::OperatorCode>(position);
    // Old files have only the old code, and it stops at 127.
    codes_.push_back(MakeOpCode(std::max<int32_t>(code.old_code(), code.code()),
                                reader_.Name(code.custom_name())));
  }
  // All of them, used or not, so that a file is refused wherever it was cut.
  for (const uint64_t position : buffers) {
    const auto& buffer = reader_.Open<schema::Buffer>(position);
    buffers_.push_back(Locate(reader_.Bytes(buffer.data()), {buffer.offset(), buffer.size()}));
  }
}

// Bytes lie inside the flatbuffer, or after it if they have an offset above 1.
Extent GraphFile::Locate(Extent inside, Extent after) {
  if (after.offset <= 1) return inside;
  if (source_.whole().Holds(after)) return after;
  source_.Fail(Invalid("is cut short: it has {} bytes, but {} bytes of data start at byte {}",
                       source_.whole().size, after.size, after.offset));
  return {};
}

absl::StatusOr<Tensor> GraphFile::ReadTensor(uint64_t position) {
  const auto& table = reader_.Open<schema::Tensor>(position);
  Tensor tensor{.name = reader_.Name(table.name()),
                .stored = reader_.Values(table.shape(), kMaxRank, "axes in a tensor"),
                .type = table.type(),
                .variable = table.is_variable()};
  const Ints signature = reader_.Values(table.shape_signature(), kMaxRank, "axes in a tensor");
  Shape& shape = tensor.stored.shape;
  if (shape.empty()) shape = signature;
  tensor.has_shape = !shape.empty() || table.has_rank();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1 || (axis < signature.size() && signature[axis] == -1)) {
      tensor.dynamic_axes |= 1U << axis;
      shape[axis] = std::max<int64_t>(shape[axis], 1);
    }
  }
  const auto fail = [&](const absl::Status& why) {
    return At("tensor " + Quote(tensor.name), why);
  };
  if (const absl::Status checked = CheckShape(shape); !checked.ok()) return fail(checked);
  if (table.buffer() > 0 && table.buffer() >= buffers_.size()) {
    return fail(Invalid("there is no buffer {} among {}", table.buffer(), buffers_.size()));
  }

  const Extent data = table.buffer() < buffers_.size() ? buffers_[table.buffer()] : Extent{};
  tensor.constant = !tensor.variable && (data.size > 0 || table.external_buffer() != 0);
  const auto count = static_cast<size_t>(Elements(shape));
  if (tensor.may_hold_sizes() && !tensor.variable && count <= kMaxIntsFollowed &&
      data.size == tensor.dense_bytes()) {
    tensor.stored.ints = source_.ReadInts(data.offset, count, TypeBits(tensor.type) / 8);
    // An open end of a slice may be the largest value of either type.
    for (int64_t& value : *tensor.stored.ints) {
      if (value == std::numeric_limits<int64_t>::max()) value = std::numeric_limits<int32_t>::max();
    }
    tensor.DropUnfitInts(tensor.stored);
  }
  return tensor;
}

absl::StatusOr<Operator> GraphFile::ReadOperator(uint64_t position) {
  const auto& table = reader_.Open<schema::Operator>(position);
  if (table.code_index() >= codes_.size()) {
    return Invalid("there is no operator code {} among {}", table.code_index(), codes_.size());
  }
  const auto* options = table.options() != nullptr ? table.options() : table.newer_options();
  return Operator{
      .code = &codes_[table.code_index()],
      .inputs = reader_.Values(table.inputs(), kMaxOperands, "inputs to an operator"),
      .outputs = reader_.Values(table.outputs(), kMaxOperands, "outputs from an operator"),
      .options = reader_.Position(options),
      .custom_options = Locate(reader_.Bytes(table.custom_options()),
                               {table.custom_options_offset(), table.custom_options_size()})};
}

absl::StatusOr<Subgraph> GraphFile::ReadSubgraph(uint64_t position) {
  const auto& table = reader_.Open<schema::Subgraph>(position);
  Subgraph graph{.inputs = reader_.Values(table.inputs(), kMaxOperands, "inputs"),
                 .outputs = reader_.Values(table.outputs(), kMaxOperands, "outputs")};
  const auto tensors = reader_.Positions(table.tensors(), kMaxItems, "tensors");
  const auto operators = reader_.Positions(table.operators(), kMaxItems, "operators");
  if (tensors_ + tensors.size() > kMaxItems || operators_ + operators.size() > kMaxItems) {
    return Invalid("its subgraphs are past the limit of {} tensors, or operators", kMaxItems);
  }
  operators_ += operators.size();

  graph.tensors.reserve(tensors.size());
  for (const uint64_t at : tensors) {
    ACCEL_ASSIGN(graph.tensors.emplace_back(), ReadTensor(at));
    graph.tensors.back().id = tensors_++;
  }
  ACCEL_TRY(At("the inputs", CheckIndices(graph.inputs, 0, graph)));
  ACCEL_TRY(At("the outputs", CheckIndices(graph.outputs, 0, graph)));
  graph.operators.reserve(operators.size());
  for (const uint64_t at : operators) {
    ACCEL_ASSIGN(Operator op, ReadOperator(at));
    absl::Status checked = CheckIndices(op.inputs, kAbsent, graph);
    checked.Update(CheckIndices(op.outputs, 0, graph));
    const int64_t step = std::ssize(graph.operators);
    if (!checked.ok()) {
      return At(fmt::format("operator {} ({})", step, Printable(op.code->name)), checked);
    }
    for (const int64_t output : op.outputs) {
      if (graph.tensors[output].writer == kAbsent) graph.tensors[output].writer = step;
    }
    graph.operators.push_back(std::move(op));
  }
  ACCEL_TRY(CheckOrder(graph));
  return graph;
}

absl::StatusOr<const Subgraph*> GraphFile::Load(int64_t index) {
  ACCEL_TRY(source_.status());
  if (const auto known = subgraphs_.find(index); known != subgraphs_.end()) return &known->second;
  if (index < 0 || index >= std::ssize(subgraph_positions_)) {
    return Invalid("there is no subgraph {} among {}", index, subgraph_positions_.size());
  }
  absl::StatusOr<Subgraph> graph = ReadSubgraph(subgraph_positions_[index]);
  ACCEL_TRY(source_.status());
  ACCEL_TRY(graph.status());
  return &subgraphs_.emplace(index, *std::move(graph)).first->second;
}

}  // namespace accelstat::tflite_import
