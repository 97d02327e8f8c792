#include "firmware-sim/equeue/frame.h"

namespace accelstat::equeue {

namespace {

std::string_view KindMadeBy(OpKind kind) {
  if (kind == OpKind::kCreateExecutor) return "a processor or a DMA";
  if (kind == OpKind::kCreateMemory) return "a memory";
  if (kind == OpKind::kSplat) return "a grid";
  return kind == OpKind::kCreateConnection ? "a connection" : "a component";
}

std::string_view KindOfValue(const Value& value) {
  if (const auto* object = std::get_if<Object*>(&value)) return KindMadeBy((*object)->op.kind);
  if (std::holds_alternative<int64_t>(value)) return "an integer";
  if (std::holds_alternative<Signal>(value)) return "a signal";
  if (std::holds_alternative<OffGrid>(value)) return "beyond the edge of its grid";
  return std::holds_alternative<Data>(value) ? "data" : "a buffer";
}

}  // namespace

Signal Frame::Resolve(const Op& op, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    Value& value = values_[op.operands[i]];
    const auto* promised = std::get_if<Promised>(&value);
    if (promised == nullptr) continue;
    if (!promised->results->done.raised()) return promised->results->done;
    value = Value(promised->results->values[promised->index]);
  }
  return {};
}

void Frame::Mismatch(const Op& op, size_t index, std::string_view wanted) {
  machine_.Fail(op, "operand {} of {} must be {}, but is {}", index + 1, op.mnemonic, wanted,
                KindOfValue(Operand(op, index)));
}

template <typename T>
const T* Frame::Typed(const Op& op, size_t index, std::string_view wanted) {
  const T* value = std::get_if<T>(&Operand(op, index));
  if (value == nullptr) Mismatch(op, index, wanted);
  return value;
}

const int64_t* Frame::IntegerAt(const Op& op, size_t index) {
  return Typed<int64_t>(op, index, "an integer constant or a loop's index");
}

const Signal* Frame::SignalAt(const Op& op, size_t index) {
  return Typed<Signal>(op, index, "a signal");
}

std::shared_ptr<Buffer> Frame::BufferAt(const Op& op, size_t index) {
  const auto* buffer = Typed<std::shared_ptr<Buffer>>(op, index, "a buffer");
  return buffer != nullptr ? *buffer : nullptr;
}

Object* Frame::ObjectAt(const Op& op, size_t index, OpKind kind) {
  const auto* object = std::get_if<Object*>(&Operand(op, index));
  if (object != nullptr && (*object)->op.kind == kind) return *object;
  Mismatch(op, index, KindMadeBy(kind));
  return nullptr;
}

Object* Frame::ConnectionFrom(const Op& op, size_t first) {
  Object* connection = nullptr;
  for (size_t i = first; i < op.operands.size(); ++i) {
    const Value& value = Operand(op, i);
    if (std::holds_alternative<Data>(value) || std::holds_alternative<int64_t>(value)) continue;
    if (IsOffGrid(op, i)) continue;
    if (connection != nullptr) Mismatch(op, i, "an offset");
    connection = ObjectAt(op, i, OpKind::kCreateConnection);
  }
  return connection;
}

}  // namespace accelstat::equeue
