#include "firmware-sim/equeue/scopes.h"

namespace accelstat::equeue {

namespace {

constexpr size_t kBlockBytes = 24;  // What the allocator adds to a block, at most.
constexpr size_t kMapEntryBytes = 72;

size_t HeapBytes(const std::string& text) {
  return text.capacity() > std::string().capacity() ? text.capacity() + kBlockBytes : 0;
}

}  // namespace

void Scopes::Add(Op op) {
  scanner_.Charge(op.operands.capacity() * sizeof(Slot) + kBlockBytes + HeapBytes(op.name) +
                  HeapBytes(op.type) + op.names.capacity() * sizeof(std::string));
  for (const std::string& name : op.names) scanner_.Charge(HeapBytes(name));
  if (op.kind == OpKind::kCreateMemory) scanner_.Charge(2 * sizeof(Memory::Config));
  std::vector<Op>& ops = routine().ops;
  const size_t room = ops.capacity();
  ops.push_back(std::move(op));
  scanner_.Charge((ops.capacity() - room) * sizeof(Op));
}

void Scopes::OpenRoutine() {
  scanner_.Charge(2 * sizeof(Routine));
  frames_.emplace_back();
  OpenLoop();
}

Scopes::Frame Scopes::CloseRoutine() {
  CloseLoop();
  Frame frame = std::move(frames_.back());
  frames_.pop_back();
  return frame;
}

void Scopes::OpenLoop() { scopes_.push_back({frames_.size() - 1}); }

Slot Scopes::NewSlots(Frame& frame, size_t count) {
  values_ += count;
  if (values_ > kMaxProgramValues) {
    scanner_.Fail(scanner_.place(), "more than the limit of {} values", kMaxProgramValues);
    return 0;
  }
  return std::exchange(frame.routine.slots, frame.routine.slots + static_cast<uint32_t>(count));
}

void Scopes::Define(const Definition& definition, Slot first) {
  scanner_.Charge(kMapEntryBytes);
  const Entry entry{first, definition.count, static_cast<uint32_t>(routine().ops.size())};
  if (!scopes_.back().names.emplace(definition.name, entry).second) {
    scanner_.Fail(definition.place, "{} is already defined in this block", definition.name);
  }
}

Slot Scopes::Capture(Slot slot, size_t from_frame) {
  for (size_t i = from_frame + 1; i < frames_.size(); ++i) {
    Frame& frame = frames_[i];
    const auto [entry, added] = frame.captured.try_emplace(slot);
    if (added) {
      scanner_.Charge(kMapEntryBytes);
      entry->second = NewSlots(frame, 1);
      frame.captures.push_back(slot);
      frame.routine.inputs.push_back(entry->second);
    }
    slot = entry->second;
  }
  return slot;
}

Scopes::Scope* Scopes::ScopeOf(const Use& use) {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (scope->names.contains(use.name)) return &*scope;
  }
  scanner_.Fail(use.place, "{} is not defined", use.name);
  return nullptr;
}

Slot Scopes::Find(const Use& use) {
  Scope* scope = scanner_.ok() ? ScopeOf(use) : nullptr;
  if (scope == nullptr) return 0;
  Entry& entry = scope->names.at(use.name);
  if (use.index >= entry.count) {
    scanner_.Fail(use.place, "{} has no result #{}: it has {}", use.name, use.index, entry.count);
    return 0;
  }
  entry.used = true;
  return Capture(entry.first + use.index, scope->frame);
}

Op* Scopes::MakerOf(const Use& use) {
  const Scope* scope = ScopeOf(use);
  if (scope == nullptr) return nullptr;
  const Entry& entry = scope->names.at(use.name);
  std::vector<Op>& ops = frames_[scope->frame].routine.ops;
  const bool made = entry.next_op < ops.size() && ops[entry.next_op].result == entry.first;
  return made ? &ops[entry.next_op] : nullptr;
}

bool Scopes::IsUsed(const Definition& definition) const {
  return scopes_.back().names.at(definition.name).used;
}

}  // namespace accelstat::equeue
