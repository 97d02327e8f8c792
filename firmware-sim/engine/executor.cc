#include "firmware-sim/engine/executor.h"

#include <utility>

namespace accelstat {

Step TimedTask::Resume() {
  return std::exchange(started_, true) ? Step::Done() : Step::Busy(time_, label_);
}

Executor::Executor(Engine& engine, std::string name, Timeline* timeline)
    : engine_(engine), name_(std::move(name)), timeline_(timeline) {
  if (timeline_ != nullptr) track_ = timeline_->AddTrack(name_);
}

void Executor::Push(std::unique_ptr<Task> task, Signal start, Signal done) {
  queue_.push_back({std::move(task), std::move(start), std::move(done)});
  if (std::exchange(asleep_, false)) engine_.Schedule(*this, engine_.now());
}

Signal Executor::Room() {
  if (room_.raised()) room_ = Signal::Pending();
  return room_;
}

const Task* Executor::current() const {
  if (running()) return running_.task.get();
  return queue_.empty() ? nullptr : queue_.front().task.get();
}

Signal Executor::blocker() const {
  if (running()) return step_.signal;
  return queue_.empty() ? Signal() : queue_.front().start;
}

bool Executor::StartNext() {
  if (queue_.empty()) {
    asleep_ = true;
    return false;
  }
  if (!queue_.front().start.raised()) {
    queue_.front().start.WakeOnRaise(*this);
    return false;
  }
  running_ = std::move(queue_.front());
  queue_.pop_front();
  ++stats_.tasks;
  room_.Raise(engine_);
  return true;
}

void Executor::EndStep() {
  const SimTime now = engine_.now();
  if (step_.kind == Step::Kind::kDone || now == step_began_) return;
  const bool stall = step_.kind != Step::Kind::kBusy;
  (stall ? stats_.stalled : stats_.busy) += now - step_began_;
  if (timeline_ == nullptr) return;
  if (step_.details == nullptr)
    return timeline_->Span(track_, step_.label, stall, step_began_, now);
  timeline_->DetailedSpan(track_, step_.label, step_began_, now, *step_.details);
}

void Executor::Wake() {
  EndStep();
  while (running() || StartNext()) {
    step_ = running_.task->Resume();
    step_began_ = engine_.now();
    if (step_.kind == Step::Kind::kDone) {
      running_.task.reset();
      running_.done.Raise(engine_);
    } else if (step_.kind != Step::Kind::kAwait) {
      return engine_.Schedule(*this, step_began_ + step_.time);
    } else if (!step_.signal.raised()) {
      return step_.signal.WakeOnRaise(*this);
    }
  }
}

}  // namespace accelstat
