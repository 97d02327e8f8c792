#pragma once

#include "firmware-sim/equeue/machine.h"

namespace accelstat::equeue {

// The values of a running routine. Printed types are not reliable, so operands are checked as they
// are used: one of the wrong kind fails the run and gives null.
class Frame {
 public:
  explicit Frame(Machine& machine) : machine_(machine) {}

  void Resize(size_t slots) { values_.resize(slots); }
  Value& operator[](Slot slot) { return values_[slot]; }
  const Value& Operand(const Op& op, size_t index) const { return values_[op.operands[index]]; }

  // Replaces launch results among the first `count` operands with their values. If a launch has not
  // returned yet, returns the signal to await.
  Signal Resolve(const Op& op, size_t count);

  bool IsOffGrid(const Op& op, size_t index) const {
    return std::holds_alternative<OffGrid>(Operand(op, index));
  }
  const int64_t* IntegerAt(const Op& op, size_t index);
  const Signal* SignalAt(const Op& op, size_t index);
  std::shared_ptr<Buffer> BufferAt(const Op& op, size_t index);
  Object* ObjectAt(const Op& op, size_t index, OpKind kind);
  // The connection, if any, among the operands from `first` on. The others are offsets.
  Object* ConnectionFrom(const Op& op, size_t first);

 private:
  template <typename T>
  const T* Typed(const Op& op, size_t index, std::string_view wanted);
  void Mismatch(const Op& op, size_t index, std::string_view wanted);

  Machine& machine_;
  std::vector<Value> values_;
};

}  // namespace accelstat::equeue
