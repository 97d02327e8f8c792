#include "firmware-sim/device/scheduler.h"

#include <algorithm>

namespace accelstat {

Scheduler::Scheduler(Hardware& hardware) : hardware_(hardware) {
  for (uint32_t i = 0; i < hardware.chip.clusters; ++i) {
    const std::string name = fmt::format("cluster {}", i);
    clusters_.push_back(
        {std::make_unique<Executor>(hardware.engine, name, hardware.step_timeline)});
    if (hardware.timeline != hardware.step_timeline) {
      clusters_.back().job_track = hardware.timeline->AddTrack(name);
    }
  }
}

void Scheduler::Submit(const std::shared_ptr<Job>& job) {
  job->arrived = hardware_.engine.now();
  job->all_clusters = job->all_clusters && can_join();
  QueueOf(*job).Add(job);
  NoteArrival(*job->network, 1);
}

bool Scheduler::Submit(JobSource& source, const Tenant& tenant, uint32_t first, uint32_t count) {
  size_t waiting = 0;
  for (const JobQueue& queue : queues_) waiting += queue.batches();
  if (waiting >= model::kMaxWaitingArrivals) return false;
  queues_[static_cast<size_t>(tenant.priority)].Add(
      {&source, hardware_.engine.now(), first, count});
  NoteArrival(*tenant.network, count);
  return true;
}

void Scheduler::NoteArrival(const Network& network, uint32_t jobs) {
  UsageTracker& usage = hardware_.usage;
  usage.Note("outstanding_commands_max", outstanding_ += jobs);
  usage.Ran(Thread::kMailbox, outstanding_);
  usage.Ran(Thread::kClientCommands, network.layers.size());
  power_.Demand();
  Poke();
}

void Scheduler::Cancel(const std::shared_ptr<Job>& job) {
  job->cancelled = true;
  for (const Cluster& cluster : clusters_) {
    if (cluster.run != nullptr && cluster.run->job() == job) return cluster.run->StopAtFence();
  }
  if (!QueueOf(*job).Remove(*job)) return;
  LeaveQueue(*job);
  End(*job);
}

// Dispatch is deferred, so that jobs arriving at one instant are ranked before any starts. During a
// reconfiguration the alarm is already set for its end, so dispatch waits until then.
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
    if (position < queues_[priority].size()) return queues_[priority].at(position).get();
    position -= queues_[priority].size();
  }
  return nullptr;
}

const Job* Scheduler::Rival(const Job& running) const {
  const Job* rival = Unserved(running);
  if (rival == nullptr || rival->priority == Priority::kRealtime) return rival;
  // A best-effort rival waits for the layer's end, unless a client's job has run for a quantum.
  const bool overstayed = running.from_client && running.held >= model::kQuantum;
  return overstayed || !running.cache_hit ? rival : nullptr;
}

bool Scheduler::Outranks(const Job* waiting, const Job& running) const {
  if (waiting == nullptr) return false;
  if (waiting->priority != running.priority) return waiting->priority > running.priority;
  return running.from_client && running.held >= model::kQuantum &&
         queues_[static_cast<size_t>(running.priority)].IsOwedTurn(*waiting, running);
}

// The first job that outranks `running` and that no other cluster is about to take.
const Job* Scheduler::Unserved(const Job& running) const {
  const Job* first = Waiting(0);
  if (!Outranks(first, running)) return nullptr;
  if (running.all_clusters) return first;
  size_t coming_free = 0;
  for (const Cluster& cluster : clusters_) {
    if (cluster.run == nullptr || cluster.run->saving()) {
      if (const Job* next = Waiting(coming_free); next != nullptr && !next->all_clusters) {
        ++coming_free;
      }
    } else if (first->all_clusters && cluster.run->job()->priority >= first->priority &&
               !Outranks(first, *cluster.run->job())) {
      return nullptr;  // Making way would not let it start.
    }
  }
  const Job* unserved = Waiting(coming_free);
  if (!Outranks(unserved, running)) return nullptr;
  return unserved == first || !unserved->all_clusters ? unserved : nullptr;
}

void Scheduler::NoteHeld(Job& job, SimTime time) {
  job.held += time;
  QueueOf(job).Charge(job, time);
}

// Real networks wait a few times as long as they compute; that much is free, as it is for tenants.
// Further waiting is charged as active cycles, or a client could hold the device at no cost.
void Scheduler::ChargeWaiting(Job& job, bool ended) {
  SimTime free = job.computed + model::kFreeWait;
  if (ended) free = std::min(free, job.computed * model::kFreeWaitPerComputing);
  if (!job.from_client || job.waited <= free) return;
  const uint64_t cycles =
      (std::exchange(job.waited, free) - free) * (hardware_.khz() / 1000) / 1000;
  hardware_.usage.Charge(job.uid, hardware_.step, cycles, job.tag);
  job.cycles += cycles;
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
  hardware_.engine.Schedule(dispatch_, now + hardware_.chip.reconfigure_ns);
}

void Scheduler::Start(uint32_t index) {
  JobQueue& queue = QueueOf(*Waiting(0));
  const std::shared_ptr<Job> job = queue.at(0);
  queue.Remove(*job);
  LeaveQueue(*job);
  Cluster& cluster = clusters_[index];
  auto run = std::make_unique<JobRun>(hardware_, *this, *cluster.executor, index, job);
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
  if (const std::optional<uint32_t> track = clusters_[cluster].job_track) {
    clusters_[cluster].run->TraceStay(*track);
  }
  if (--running_ == 0) hardware_.occupied.Set(hardware_.engine.now(), 0);
  Poke();
  return std::exchange(clusters_[cluster].run, nullptr)->job();
}

void Scheduler::Requeue(uint32_t cluster) {
  const std::shared_ptr<Job> job = Vacate(cluster);
  if (job->cancelled) return End(*job);
  job->preempted_on = cluster;
  just_preempted_ = true;
  QueueOf(*job).PutBack(job);
  hardware_.usage.Note("preempt_depth_max", ++clusters_[cluster].preempted, cluster);
  hardware_.usage.Ran(Thread::kSingleClusterScheduler, clusters_[cluster].preempted);
}

void Scheduler::Finish(uint32_t cluster) { End(*Vacate(cluster)); }

void Scheduler::End(Job& job) {
  ChargeWaiting(job, true);
  if (--outstanding_ == 0) power_.Relax();
  Poke();
  if (job.on_end) job.on_end(job);
}

}  // namespace accelstat
