#include "firmware-sim/equeue/parts.h"

#include "firmware-sim/equeue/access.h"
#include "proto/base/text.h"

namespace accelstat::equeue {

namespace {

// Operands past the last of the names go into no field.
void SetFields(Machine& machine, Frame& frame, const Op& op, Object* component, size_t first) {
  const size_t end = op.names.empty() ? op.operands.size() : first + op.names.size();
  for (size_t i = first; i < end && machine.ok(); ++i) {
    const Value& value = frame.Operand(op, i);
    if (!op.names.empty()) {
      machine.SetField(*component, op.names[i - first], value);
    } else if (const auto* object = std::get_if<Object*>(&value)) {
      machine.SetField(*component, (*object)->op.name, value);
    } else {
      machine.Fail(op, "operand {} has no name of its own; add the attribute 'names'", i + 1);
    }
  }
}

// Makes one element of a grid: a new part for each that the pattern holds.
class Copier {
 public:
  Copier(Machine& machine, const Op& splat) : machine_(machine), splat_(splat) {}

  Object* Copy(Object& pattern, size_t depth = 0) {
    if (const auto found = copies_.find(&pattern); found != copies_.end()) return found->second;
    Object* copy = copies_[&pattern] = machine_.Create(pattern.op);
    pattern.listed_only_if_used = true;
    if (depth > kMaxNesting) machine_.Fail(splat_, "parts nested more than {} deep", kMaxNesting);
    for (const auto& [name, value] : pattern.fields) {
      if (!machine_.Spend(splat_, 1)) break;
      if (std::holds_alternative<std::shared_ptr<Buffer>>(value)) {
        machine_.Fail(splat_, "the field {} is a buffer; allocate in each copy, after the splat",
                      Quote(name));
      }
      Object* const* part = std::get_if<Object*>(&value);
      machine_.SetField(*copy, name, part != nullptr ? Value(Copy(**part, depth + 1)) : value);
    }
    for (Object* cell : pattern.cells) {
      if (!machine_.Spend(splat_, 1)) break;
      machine_.AddCell(*copy, *Copy(*cell, depth + 1));
    }
    return copy;
  }

 private:
  Machine& machine_;
  const Op& splat_;
  std::map<const Object*, Object*> copies_;  // So that a part with two names is copied once.
};

}  // namespace

Value CreateComponent(Machine& machine, Frame& frame, const Op& op) {
  Object* component = machine.Create(op);
  SetFields(machine, frame, op, component, 0);
  return component;
}

void AddFields(Machine& machine, Frame& frame, const Op& op) {
  if (frame.IsOffGrid(op, 0)) return;
  SetFields(machine, frame, op, frame.ObjectAt(op, 0, OpKind::kCreateComponent), 1);
}

Value GetField(Machine& machine, Frame& frame, const Op& op) {
  if (frame.IsOffGrid(op, 0)) return OffGrid();
  const Object* component = frame.ObjectAt(op, 0, OpKind::kCreateComponent);
  if (component == nullptr) return {};
  if (const auto found = component->fields.find(op.name); found != component->fields.end()) {
    return found->second;
  }
  std::vector<std::string_view> names;
  names.reserve(component->fields.size());
  for (const auto& field : component->fields) names.push_back(field.first);
  machine.Fail(op, "{} has no field {}; {}", Quote(machine.PathOf(*component)), Quote(op.name),
               names.empty() ? "it is empty" : Printable(Suggest(op.name, names).substr(0, 400)));
  return {};
}

Value Splat(Machine& machine, Frame& frame, const Op& op) {
  Object* const* pattern = std::get_if<Object*>(&frame.Operand(op, 0));
  if (pattern == nullptr) return Data();  // A vector of numbers.
  Object* grid = machine.Create(op);
  for (int64_t i = 0; i < op.number && machine.Spend(op, 1); ++i) {
    machine.AddCell(*grid, *Copier(machine, op).Copy(**pattern));
  }
  return grid;
}

Value Extract(Machine& machine, Frame& frame, const Op& op) {
  if (frame.IsOffGrid(op, 0) || std::holds_alternative<Data>(frame.Operand(op, 0))) {
    return frame.Operand(op, 0);
  }
  const Object* grid = frame.ObjectAt(op, 0, OpKind::kSplat);
  if (grid == nullptr) return {};
  const std::vector<int64_t>& sides = machine.program().grids[grid->op.target];
  if (op.operands.size() != 1 + sides.size()) {
    machine.Fail(op, "the grid from line {} takes {} indices, not {}", grid->op.place.line,
                 sides.size(), op.operands.size() - 1);
    return {};
  }
  int64_t cell = 0;
  for (size_t i = 0; i < sides.size(); ++i) {
    const int64_t* index = frame.IntegerAt(op, 1 + i);
    if (index == nullptr || *index < 0 || *index >= sides[i]) return OffGrid();
    cell = cell * sides[i] + *index;
  }
  return grid->cells[cell];
}

Value Alloc(Machine& machine, Frame& frame, const Op& op) {
  if (frame.IsOffGrid(op, 0)) return OffGrid();
  Object* object = frame.ObjectAt(op, 0, OpKind::kCreateMemory);
  if (object == nullptr) return {};
  auto buffer = std::make_shared<Buffer>(machine, *object, op);
  Memory& memory = *object->memory;
  if (machine.CountBits(op, buffer->bits()) && !memory.Allocate(buffer->bits())) {
    machine.Fail(op,
                 "{} bits do not fit in {} (line {}): {} of its {} bits are in use; enlarge it, or "
                 "dealloc first",
                 buffer->bits(), Quote(machine.PathOf(*object)), object->op.place.line,
                 memory.stats().used_bits, memory.config().capacity_bits.value_or(0));
  }
  if (machine.ok()) machine.NoteUse(*object);
  return buffer;
}

void Dealloc(Machine& machine, Frame& frame, const Op& op, size_t first, const Issuer& task) {
  for (size_t i = first; i < op.operands.size(); ++i) {
    if (frame.IsOffGrid(op, i)) continue;
    const std::shared_ptr<Buffer> buffer = frame.BufferAt(op, i);
    // No ticket, since no task may free a buffer again.
    if (!buffer || !CheckBuffer(machine, op, *buffer, {}, Ticket())) return;
    buffer->dealloc = &op;
    buffer->first_refused = machine.NewTicket(task);
    buffer->memory.memory->Free(buffer->bits());
    machine.NoteUse(buffer->memory);
  }
}

}  // namespace accelstat::equeue
