#include "firmware-sim/engine/signal.h"

#include <algorithm>
#include <utility>

namespace accelstat {

// A loop can chain millions of signals, so neither freeing nor raising may recurse.
Signal::State::~State() {
  while (!dependents.empty()) {
    const std::shared_ptr<State> next = std::move(dependents.back());
    dependents.pop_back();
    if (next.use_count() > 1) continue;
    for (auto& orphan : std::exchange(next->dependents, {}))
      dependents.push_back(std::move(orphan));
  }
}

Signal Signal::Pending(uint64_t origin) {
  Signal signal;
  signal.state_ = std::make_shared<State>();
  signal.state_->origin = origin;
  return signal;
}

Signal Signal::Combine(std::span<const Signal> inputs, size_t needed, uint64_t origin) {
  const auto have = static_cast<size_t>(
      std::count_if(inputs.begin(), inputs.end(), [](const Signal& in) { return in.raised(); }));
  if (have >= needed) return {};
  Signal output = Pending(origin);
  output.state_->missing = needed - have;
  for (const Signal& input : inputs) {
    if (!input.raised()) input.state_->dependents.push_back(output.state_);
  }
  return output;
}

Signal Signal::AllOf(std::span<const Signal> inputs, uint64_t origin) {
  return Combine(inputs, inputs.size(), origin);
}

Signal Signal::AnyOf(std::span<const Signal> inputs, uint64_t origin) {
  return Combine(inputs, 1, origin);
}

void Signal::RaiseState(Engine& engine) const {
  std::vector<std::shared_ptr<State>> ready;
  std::shared_ptr<State> state = state_;
  state->missing = 0;
  for (;;) {
    for (Actor* actor : std::exchange(state->waiters, {})) engine.Schedule(*actor, engine.now());
    for (auto& dependent : std::exchange(state->dependents, {})) {
      if (dependent->missing > 0 && --dependent->missing == 0)
        ready.push_back(std::move(dependent));
    }
    if (ready.empty()) return;
    state = std::move(ready.back());
    ready.pop_back();
  }
}

}  // namespace accelstat
