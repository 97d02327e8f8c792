#pragma once

#include <deque>
#include <map>

#include "daemon/loop.h"
#include "driver/runtime/budget.h"

namespace accelstat {

// Shares the loop's time among uids. Work runs at once while its uid has time left in its turn.
// Otherwise it is queued: until the uid has rested if other uids are active, and else only until
// the loop has polled for other work.
class Turns {
 public:
  using Work = std::function<void()>;

  explicit Turns(Loop& loop) : loop_(loop) {}

  template <typename Function>
  void Run(Budget& budget, Function&& work) {
    const Clock::time_point now = Clock::now();
    if (running_ || !budget.HasTurn(now) || queues_.contains(budget.uid())) {
      return Post(budget, std::forward<Function>(work));
    }
    Timed(budget, now, work);
  }
  // Like Run, but never runs the work before returning.
  void Post(Budget& budget, Work work);

  // Whether work that can be split should stop now.
  bool TurnIsOver() const { return Clock::now() - started_ >= limit::kTurn; }
  // Charges the time from `since` until now, for work that could not wait for a turn.
  void Charge(Budget& budget, Clock::time_point since);
  // At shutdown: runs all that waits, so that every request gets its answer.
  void Drain();

 private:
  struct Queue {
    explicit Queue(Loop& loop, Budget& owner) : budget(owner.shared_from_this()), timer(loop) {}

    std::shared_ptr<Budget> budget;
    std::deque<Work> work;
    Timer timer;
  };

  template <typename Function>
  void Timed(Budget& budget, Clock::time_point now, Function& work) {
    running_ = true;
    started_ = now;
    work();
    running_ = false;
    Charge(budget, now);
  }
  bool OthersActive(uid_t uid, Clock::time_point now) const;
  void Schedule(Queue& queue);
  void Serve(uid_t uid);

  Loop& loop_;
  std::map<uid_t, Queue> queues_;  // Only of uids that have work waiting.
  bool running_ = false;
  Clock::time_point started_;
  uid_t last_uid_ = 0;
  Clock::time_point last_served_;
  Clock::time_point other_served_;  // When a uid other than `last_uid_` was last served.
};

}  // namespace accelstat
