#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "firmware-sim/engine/signal.h"
#include "firmware-sim/engine/timeline.h"

namespace accelstat {

// What a task does next. The label and details must last until the task is resumed.
struct Step {
  enum class Kind : uint8_t { kDone, kBusy, kStall, kAwait };

  static Step Done() { return {}; }
  static Step Busy(SimTime time, std::string_view label, const SpanDetails* details = nullptr) {
    return {Kind::kBusy, time, {}, label, details};
  }
  static Step Stall(SimTime time, std::string_view label) {
    return {Kind::kStall, time, {}, label};
  }
  // The wait counts as a stall.
  static Step Await(Signal signal, std::string_view label) {
    return {Kind::kAwait, 0, std::move(signal), label};
  }

  Kind kind = Kind::kDone;
  SimTime time = 0;
  Signal signal;
  std::string_view label;
  const SpanDetails* details = nullptr;
};

// Work in steps. The executor that it is pushed to owns it, and destroys it when it is done.
class Task {
 public:
  virtual ~Task() = default;
  // Called to start it, and again when each step is over.
  virtual Step Resume() = 0;
};

// Keeps its executor busy for a fixed time.
class TimedTask final : public Task {
 public:
  TimedTask(SimTime time, std::string_view label) : time_(time), label_(label) {}
  Step Resume() override;

 private:
  SimTime time_;
  std::string_view label_;
  bool started_ = false;
};

// Runs tasks from a FIFO, one at a time, without preemption. Engine and timeline must outlive it.
class Executor final : public Actor {
 public:
  static constexpr size_t kQueueDepth = 20'000;

  struct Stats {
    uint64_t tasks = 0;
    SimTime busy = 0;
    SimTime stalled = 0;
  };

  Executor(Engine& engine, std::string name, Timeline* timeline = nullptr);

  // The task begins once those before it are over and `start` is raised; its end raises `done`.
  // An issuer that may find the queue full awaits Room first.
  void Push(std::unique_ptr<Task> task, Signal start = {}, Signal done = {});
  bool full() const { return queue_.size() >= kQueueDepth; }
  // Raised when the next task leaves the queue.
  Signal Room();

  // Ends the current busy step at `when`, which is not after its planned end.
  void CutShort(SimTime when) { engine_.Schedule(*this, when); }

  const std::string& name() const { return name_; }
  const Stats& stats() const { return stats_; }
  bool traced() const { return timeline_ != nullptr; }
  bool idle() const { return !running_.task && queue_.empty(); }
  size_t queued() const { return queue_.size(); }
  // For reporting a deadlock: the task that is running, or else the one at the head of the queue,
  // and the signal that holds it up.
  const Task* current() const;
  bool running() const { return running_.task != nullptr; }
  Signal blocker() const;

  void Wake() override;

 private:
  struct Entry {
    std::unique_ptr<Task> task;
    Signal start;
    Signal done;
  };

  bool StartNext();
  void EndStep();

  Engine& engine_;
  std::string name_;
  Timeline* timeline_;
  uint32_t track_ = 0;
  std::deque<Entry> queue_;
  Entry running_;
  Step step_;
  SimTime step_began_ = 0;
  Signal room_;
  bool asleep_ = true;  // Nothing will wake it but a Push.
  Stats stats_;
};

}  // namespace accelstat
