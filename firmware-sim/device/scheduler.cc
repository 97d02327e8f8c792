#include "firmware-sim/device/scheduler.h"

#include <algorithm>

namespace accelstat {

Scheduler::Scheduler(Hardware& hardware) : hardware_(hardware) {
  for (uint32_t i = 0; i < hardware.chip.clusters; ++i) {
    clusters_.push_back({std::make_unique<Executor>(hardware.engine, fmt::format("cluster {}", i),
                                                    hardware.timeline)});
  }
}

void Scheduler::Submit(const std::shared_ptr<Job>& job) {
  job->arrived = hardware_.engine.now();
  job->all_clusters = job->all_clusters && clusters_.size() > 1;
  queues_[static_cast<size_t>(job->priority)].push_back(job);
  UsageTracker& usage = hardware_.usage;
  usage.Note("outstanding_commands_max", ++outstanding_);
  usage.Ran(Thread::kMailbox, outstanding_);
  usage.Ran(Thread::kClientCommands, job->network->layers.size());
  power_.Demand();
  Poke();
}

void Scheduler::Cancel(const std::shared_ptr<Job>& job) {
  job->cancelled = true;
  for (const Cluster& cluster : clusters_) {
    if (cluster.run != nullptr && cluster.run->job() == job) return cluster.run->StopAtFence();
  }
  if (std::erase(queues_[static_cast<size_t>(job->priority)], job) == 0) return;
  LeaveQueue(*job);
  End(*job);
}

// Deferred, so that jobs arriving at one instant are ranked before any starts. A reconfiguration
// in progress holds the alarm, and so the dispatch, until its end.
void Scheduler::Poke() {
  if (!dispatch_.wake_pending()) hardware_.engine.Schedule(dispatch_, hardware_.engine.now());
}

void Scheduler::OnTick(bool hot) {
  for (Cluster& cluster : clusters_) {
    cluster.throttle = hot;
    const bool stuck = !cluster.executor->blocker().raised() && hardware_.dma.idle();
    cluster.ticks_stuck = stuck ? cluster.ticks_stuck + 1 : 0;
    if (cluster.ticks_stuck == model::kLockupTicks) {
      locked_up_ = true;
      hardware_.engine.Interrupt();
    }
    if (cluster.run != nullptr) cluster.run->StopAtFence();
  }
}

const Job* Scheduler::Waiting(size_t position) const {
  for (size_t priority = kPriorityCount; priority-- > 0;) {
    if (position < queues_[priority].size()) return queues_[priority][position].get();
    position -= queues_[priority].size();
  }
  return nullptr;
}

const Job* Scheduler::Rival(const Job& running) const {
  const Job* first = Waiting(0);
  if (first == nullptr || first->priority <= running.priority) return nullptr;
  if (running.all_clusters) return first;
  size_t coming_free = 0;
  for (const Cluster& cluster : clusters_) {
    if (cluster.run == nullptr || cluster.run->saving()) {
      if (const Job* next = Waiting(coming_free); next != nullptr && !next->all_clusters) {
        ++coming_free;
      }
    } else if (first->all_clusters && cluster.run->job()->priority >= first->priority) {
      return nullptr;  // Making way would not let it start.
    }
  }
  const Job* unserved = Waiting(coming_free);
  if (unserved == nullptr || unserved->priority <= running.priority) return nullptr;
  return unserved == first || !unserved->all_clusters ? unserved : nullptr;
}

void Scheduler::Dispatch() {
  if (!power_.awake()) return;
  while (const Job* next = Waiting(0)) {
    hardware_.usage.Ran(Thread::kScheduler, outstanding_ - running_);
    const bool needs_all = next->all_clusters || joined_;
    if (running_ >= (needs_all ? 1 : clusters_.size())) return StopBestEffortWork();
    if (next->all_clusters != joined_) return Reconfigure();
    uint32_t free = 0;
    while (clusters_[free].run != nullptr) ++free;
    Start(free);
  }
}

void Scheduler::StopBestEffortWork() {
  if (Waiting(0)->priority != Priority::kRealtime) return;
  for (const Cluster& cluster : clusters_) {
    if (cluster.run != nullptr && cluster.run->job()->priority != Priority::kRealtime) {
      cluster.run->StopAtFence();
    }
  }
}

void Scheduler::Reconfigure() {
  joined_ = !joined_;
  hardware_.usage.Note("reconfigurations", 1);
  if (std::exchange(just_preempted_, false)) hardware_.usage.Note("preempt_reconfigurations", 1);
  hardware_.usage.Ran(Thread::kMultiClusterScheduler, outstanding_);
  const SimTime now = hardware_.engine.now();
  if (hardware_.timeline != nullptr) hardware_.timeline->Level("joined", now, joined_ ? 1 : 0);
  hardware_.engine.Schedule(dispatch_, now + model::kReconfigureTime);
}

void Scheduler::Start(uint32_t index) {
  auto& queue = queues_[static_cast<size_t>(Waiting(0)->priority)];
  Cluster& cluster = clusters_[index];
  LeaveQueue(*queue.front());
  auto run = std::make_unique<JobRun>(hardware_, *this, *cluster.executor, index, queue.front());
  queue.pop_front();
  cluster.run = run.get();
  cluster.executor->Push(std::move(run));
  ++running_;
  just_preempted_ = false;
  hardware_.occupied.Set(hardware_.engine.now(), 1);
}

void Scheduler::LeaveQueue(Job& job) {
  if (job.preempted_on) --clusters_[*job.preempted_on].preempted;
  job.preempted_on.reset();
}

std::shared_ptr<Job> Scheduler::Vacate(uint32_t cluster) {
  if (--running_ == 0) hardware_.occupied.Set(hardware_.engine.now(), 0);
  Poke();
  return std::exchange(clusters_[cluster].run, nullptr)->job();
}

void Scheduler::Requeue(uint32_t cluster) {
  const std::shared_ptr<Job> job = Vacate(cluster);
  if (job->cancelled) return End(*job);
  job->preempted_on = cluster;
  just_preempted_ = true;
  queues_[static_cast<size_t>(job->priority)].push_front(job);
  hardware_.usage.Note("preempt_depth_max", ++clusters_[cluster].preempted, cluster);
  hardware_.usage.Ran(Thread::kSingleClusterScheduler, clusters_[cluster].preempted);
}

void Scheduler::Finish(uint32_t cluster) { End(*Vacate(cluster)); }

void Scheduler::End(const Job& job) {
  if (--outstanding_ == 0) power_.Relax();
  Poke();
  if (job.on_end) job.on_end(job);
}

}  // namespace accelstat
