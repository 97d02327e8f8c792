// The bare engine: items_per_second is events a second of CPU time.
#include <benchmark/benchmark.h>

#include <deque>

#include "firmware-sim/engine/executor.h"

namespace accelstat {
namespace {

class EndlessTask final : public Task {
 public:
  explicit EndlessTask(SimTime step) : step_(step) {}
  Step Resume() override { return Step::Busy(step_, "step"); }

 private:
  SimTime step_;
};

// Lasts one step, and queues a task like itself.
class RelayTask final : public Task {
 public:
  RelayTask(Executor& executor, SimTime step) : executor_(executor), step_(step) {}
  Step Resume() override {
    if (!std::exchange(started_, true)) return Step::Busy(step_, "step");
    executor_.Push(std::make_unique<RelayTask>(executor_, step_));
    return Step::Done();
  }

 private:
  Executor& executor_;
  SimTime step_;
  bool started_ = false;
};

void EngineEvents(benchmark::State& state, bool task_per_event) {
  Engine engine;
  std::deque<Executor> executors;
  for (int64_t i = 0; i < state.range(0); ++i) {
    Executor& executor = executors.emplace_back(engine, "executor");
    // Unequal steps keep the executors changing places in the queue of events.
    const auto step = static_cast<SimTime>(100 + i * 37 % 101);
    if (task_per_event) {
      executor.Push(std::make_unique<RelayTask>(executor, step));
    } else {
      executor.Push(std::make_unique<EndlessTask>(step));
    }
  }
  while (state.KeepRunning()) engine.Run(kForever, 100'000);
  state.SetItemsProcessed(static_cast<int64_t>(engine.events()));
}
BENCHMARK_CAPTURE(EngineEvents, steps, false)->ArgName("executors")->Arg(1)->Arg(16)->Arg(1024);
BENCHMARK_CAPTURE(EngineEvents, tasks, true)->ArgName("executors")->Arg(1)->Arg(16)->Arg(1024);

}  // namespace
}  // namespace accelstat
