#include "daemon/blocking_thread.h"

#include <condition_variable>
#include <csignal>
#include <mutex>

#ifdef _GLIBCXX_TSAN
// Abseil's library counts a status's references where ThreadSanitizer cannot see it.
extern "C" const char* __tsan_default_suppressions() { return "race:Status::UnrefNonInlined"; }
#endif

namespace accelstat {

struct BlockingThread::Shared {
  Shared(Loop& its_loop, BlockingThread* its_owner) : loop(its_loop), owner(its_owner) {}

  std::mutex mutex;
  std::condition_variable changed;
  Loop& loop;
  BlockingThread* owner;  // Null after Finish, when the loop may be gone too.
  std::deque<Job> jobs;
  uint64_t finished = 0;
  absl::Status last_status;
  bool ended = false;
};

BlockingThread::BlockingThread(Loop& loop, Clock::duration patience, std::function<void()> on_stall)
    : patience_(patience),
      on_stall_(std::move(on_stall)),
      timer_(loop),
      shared_(std::make_shared<Shared>(loop, this)),
      thread_(Work, shared_) {}

BlockingThread::~BlockingThread() {
  if (thread_.joinable()) Finish(absl::OkStatus).IgnoreError();
}

void BlockingThread::Work(const std::shared_ptr<Shared>& shared) {
  // Blocking SIGXFSZ also turns a file size limit into an error instead of a fatal signal.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::unique_lock lock(shared->mutex);
  for (;;) {
    shared->changed.wait(lock, [&] { return !shared->jobs.empty() || shared->owner == nullptr; });
    if (shared->jobs.empty()) break;
    Job job = std::move(shared->jobs.front());
    shared->jobs.pop_front();
    lock.unlock();
    const absl::Status status = std::exchange(job, nullptr)();
    lock.lock();
    ++shared->finished;
    shared->last_status = status;
    if (shared->owner == nullptr) {
      shared->changed.notify_all();
      continue;
    }
    asio::post(shared->loop, [shared, status] {
      if (shared->owner != nullptr) shared->owner->OnJobEnd(status);
    });
  }
  shared->ended = true;
  shared->changed.notify_all();
}

void BlockingThread::Run(Job job, Done done) {
  if (!thread_.joinable()) return;  // It has been finished or abandoned.
  {
    const std::lock_guard lock(shared_->mutex);
    shared_->jobs.push_back(std::move(job));
  }
  shared_->changed.notify_all();
  waiting_.push_back(std::move(done));
  if (waiting_.size() == 1) WatchFirstJob();
}

void BlockingThread::WatchFirstJob() {
  After(timer_, patience_, [shared = shared_, heard = heard_] {
    std::unique_lock lock(shared->mutex);
    // If the job has finished, the loop was slow and not the disk.
    if (shared->owner == nullptr || shared->finished != heard) return;
    lock.unlock();
    shared->owner->on_stall_();
  });
}

void BlockingThread::OnJobEnd(const absl::Status& status) {
  const Done done = std::move(waiting_.front());
  waiting_.pop_front();
  ++heard_;
  if (idle()) {
    timer_.cancel();
  } else {
    WatchFirstJob();
  }
  done(status);
}

void BlockingThread::Abandon() {
  const std::lock_guard lock(shared_->mutex);
  shared_->owner = nullptr;
  shared_->changed.notify_all();
  thread_.detach();
}

absl::Status BlockingThread::Finish(Job last) {
  // What the callbacks hold goes at the end of this call, and may try to run more.
  const std::deque<Done> unanswered = std::exchange(waiting_, {});
  std::unique_lock lock(shared_->mutex);
  shared_->jobs.push_back(std::move(last));
  shared_->owner = nullptr;
  shared_->changed.notify_all();
  while (!shared_->ended) {
    const auto moved = [this, before = shared_->finished] {
      return shared_->ended || shared_->finished != before;
    };
    if (shared_->changed.wait_for(lock, patience_, moved)) continue;
    thread_.detach();
    return absl::DeadlineExceededError("the disk does not answer");
  }
  lock.unlock();
  thread_.join();
  return shared_->last_status;
}

}  // namespace accelstat
