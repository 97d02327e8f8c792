#pragma once

#include "firmware-sim/device/job_queue.h"
#include "firmware-sim/device/job_run.h"
#include "firmware-sim/device/power.h"

namespace accelstat {

// Gives clusters to jobs: by priority, then as JobQueue orders them. No job overtakes one that is
// waiting for all the clusters. The hardware must outlive it.
class Scheduler {
 public:
  explicit Scheduler(Hardware& hardware);

  void Submit(const std::shared_ptr<Job>& job);
  // A tenant's jobs, which arrive now. False if too many arrivals are waiting.
  bool Submit(JobSource& source, const Tenant& tenant, uint32_t first, uint32_t count);
  // A waiting job ends now, a running one at its next fence.
  void Cancel(const std::shared_ptr<Job>& job);

  const Power& power() const { return power_; }
  bool can_join() const { return clusters_.size() > 1; }
  uint64_t outstanding() const { return outstanding_; }

  // A job has made no progress for half a second, however long it was meant to take.
  bool locked_up() const { return locked_up_; }

  // For Power.
  void Poke();
  void OnTick(bool hot);

  // For JobRun. Rival is the waiting job that a running one should make way for at this fence.
  const Job* Rival(const Job& running) const;
  void NoteHeld(Job& job, SimTime time);
  void ChargeWaiting(Job& job, bool ended);
  bool TakeThrottle(uint32_t cluster) { return std::exchange(clusters_[cluster].throttle, false); }
  void Requeue(uint32_t cluster);
  void Finish(uint32_t cluster);

 private:
  struct Cluster {
    std::unique_ptr<Executor> executor;
    JobRun* run = nullptr;  // A job on all clusters runs on the first.
    bool throttle = false;
    uint64_t preempted = 0;
    uint32_t ticks_stuck = 0;
    std::optional<uint32_t> job_track;  // If the timeline shows only the jobs.
  };

  JobQueue& QueueOf(const Job& job) { return queues_[static_cast<size_t>(job.priority)]; }
  void NoteArrival(const Network& network, uint32_t jobs);
  const Job* Unserved(const Job& running) const;
  bool Outranks(const Job* waiting, const Job& running) const;
  void Dispatch();
  void Start(uint32_t cluster);
  void Reconfigure();
  void StopBestEffortWork();
  std::shared_ptr<Job> Vacate(uint32_t cluster);
  void LeaveQueue(Job& job);
  void End(Job& job);
  const Job* Waiting(size_t position) const;

  Hardware& hardware_;
  Power power_{hardware_, *this};
  std::vector<Cluster> clusters_;
  std::array<JobQueue, kPriorityCount> queues_;
  uint32_t running_ = 0;
  uint64_t outstanding_ = 0;
  bool locked_up_ = false;
  bool joined_ = false;
  bool just_preempted_ = false;
  Alarm dispatch_{[this] { Dispatch(); }};
};

}  // namespace accelstat
