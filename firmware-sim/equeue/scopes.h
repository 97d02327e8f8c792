#pragma once

#include <unordered_map>

#include "firmware-sim/equeue/ir.h"

namespace accelstat::equeue {

// Gives %names their slots, and finds the outer values that a launch's body uses.
class Scopes {
 public:
  explicit Scopes(Scanner& scanner) : scanner_(scanner) {}

  struct Frame {
    Routine routine;
    std::vector<Slot> captures;  // Outer slots that fill the last of routine.inputs.
    std::unordered_map<Slot, Slot> captured;
  };

  void OpenRoutine();
  Frame CloseRoutine();
  void OpenLoop();
  void CloseLoop() { scopes_.pop_back(); }
  Routine& routine() { return frames_.back().routine; }

  // Adds it to the open routine.
  void Add(Op op);

  Slot NewSlots(size_t count) { return NewSlots(frames_.back(), count); }
  // An op's results are defined just before it is added.
  void Define(const Definition& definition, Slot first);
  Slot Find(const Use& use);
  // The op that gives that value, if it is no parameter. Valid until the next Add.
  Op* MakerOf(const Use& use);
  // Whether Find has met this name of the innermost block.
  bool IsUsed(const Definition& definition) const;

 private:
  struct Entry {
    Slot first;
    uint32_t count;
    uint32_t next_op;  // Where the routine ended when it was defined.
    bool used = false;
  };
  struct Scope {
    size_t frame;
    std::unordered_map<std::string_view, Entry> names;
  };

  Slot NewSlots(Frame& frame, size_t count);
  // The innermost that has the name, or null.
  Scope* ScopeOf(const Use& use);
  Slot Capture(Slot slot, size_t from_frame);

  Scanner& scanner_;
  std::vector<Frame> frames_;
  std::vector<Scope> scopes_;
  size_t values_ = 0;
};

}  // namespace accelstat::equeue
