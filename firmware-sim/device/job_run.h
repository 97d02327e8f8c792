#pragma once

#include "firmware-sim/device/hardware.h"
#include "firmware-sim/device/job.h"
#include "firmware-sim/model/latency.h"

namespace accelstat {

class Scheduler;

// A job's stay on a cluster, from dispatch to its end or preemption. Between two folds lies a
// *fence*, the only place where the work can stop, stall or change frequency. A client's job
// also has fences within long folds and transfers, so that it cannot keep others from the device.
class JobRun final : public Task {
 public:
  JobRun(Hardware& hardware, Scheduler& scheduler, Executor& executor, uint32_t cluster,
         std::shared_ptr<Job> job);

  Step Resume() override;

  // The rest of a layer runs as one step. This ends that step at the next fence instead.
  void StopAtFence();

  // Shows the whole stay, which ends now, as one span.
  void TraceStay(uint32_t track) const;

  const std::shared_ptr<Job>& job() const { return job_; }
  bool saving() const { return phase_ == Phase::kSaving; }

 private:
  enum class Phase : uint8_t {
    kNew,
    kCalling,
    kOnLink,
    kRestoring,
    kLoading,
    kThrottled,
    kComputing,
    kStreaming,
    kSaving
  };

  Step AtFence();
  Step CallOverLink();
  void BeginLayer();
  Step Preempt(const Job& rival);
  Step LoadWeights();
  Step Stream();
  Step Wait(Phase phase, SimTime left, std::string_view label);
  Step Transfer(Phase phase, uint64_t bytes, std::string_view label);
  Step Compute();
  bool BookFolds();
  void BookEnergy(uint64_t cycles);
  void BookTime(SimTime elapsed);
  WeightSplit Weights() const;
  SimTime StreamTimeLeft() const;
  void EndLoad();
  void EndLayer();
  void Fire(uint32_t site);
  void Fire(probe::Tracepoint id) { Fire(probe::Site(id)); }
  SimTime TimeOfRounds(uint64_t rounds) const;
  int BusyArrays() const { return static_cast<int>(std::min<uint64_t>(width_, folds_left_)); }
  const Layer& layer() const { return job_->network->layers[job_->layer]; }

  Hardware& hardware_;
  Scheduler& scheduler_;
  Executor& executor_;
  uint32_t cluster_;
  std::shared_ptr<Job> job_;
  uint32_t width_;  // Clusters that it holds. Each takes one fold in a *round*.
  SimTime dispatched_ = hardware_.engine.now();
  Phase phase_ = Phase::kNew;
  SimTime phase_began_ = 0;
  size_t step_ = 0;  // The frequency that this phase runs at.
  uint64_t folds_left_ = 0;
  uint64_t fold_cycles_ = 0;  // Or those of a piece of a fold.
  bool ends_folds_ = true;    // Otherwise more pieces follow.
  uint64_t loading_bytes_ = 0;
  uint64_t rounds_ = 0;
  // For a timeline.
  const size_t first_layer_ = job_->layer;
  const SimTime computed_before_ = job_->computed;
  const uint64_t cycles_before_ = job_->cycles;
  double percent_cycles_ = 0;  // Each cycle of this stay, weighted by its layer's utilization.
  std::string label_;
  SpanDetails details_;
};

}  // namespace accelstat
