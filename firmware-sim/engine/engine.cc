#include "firmware-sim/engine/engine.h"

namespace accelstat {

SimTime Engine::NextEvent() {
  while (!queue_.empty() && queue_.top().actor->ticket_ != queue_.top().ticket) queue_.pop();
  return queue_.empty() ? kForever : queue_.top().when;
}

bool Engine::Run(SimTime limit, uint64_t budget) {
  budget_ = budget;
  while (NextEvent() <= limit && !queue_.empty()) {
    if (budget_-- == 0) return false;
    const Event event = queue_.top();
    queue_.pop();
    now_ = event.when;
    ++events_;
    event.actor->ticket_ = 0;
    event.actor->Wake();
  }
  if (limit != kForever && limit > now_) now_ = limit;
  return true;
}

}  // namespace accelstat
