#pragma once

#include <deque>
#include <memory>
#include <thread>

#include "daemon/loop.h"

namespace accelstat {

// Runs jobs in order off the loop. A disk or a driver may hang for ever and the thread with it, so
// a job must own all that it uses.
class BlockingThread {
 public:
  using Job = std::function<absl::Status()>;
  using Done = std::function<void(const absl::Status&)>;

  // `on_stall` is called when one job has taken `patience`.
  BlockingThread(Loop& loop, Clock::duration patience, std::function<void()> on_stall);
  ~BlockingThread();

  // `done` is called on the loop.
  void Run(Job job, Done done);
  bool idle() const { return waiting_.empty(); }

  // Runs a last job and ends the thread, without the loop. Gives up if no job ends for `patience`.
  absl::Status Finish(Job last);
  // Leaves the thread to end when it can. No `done` is called any more.
  void Abandon();

 private:
  struct Shared;
  static void Work(const std::shared_ptr<Shared>& shared);
  void OnJobEnd(const absl::Status& status);
  void WatchFirstJob();

  Clock::duration patience_;
  std::function<void()> on_stall_;
  Timer timer_;
  std::deque<Done> waiting_;
  uint64_t heard_ = 0;
  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace accelstat
