#include "firmware-sim/device/job_run.h"

#include "firmware-sim/device/scheduler.h"
#include "firmware-sim/model/traffic.h"

namespace accelstat {
namespace {

// For the size of a slice of simulation: so many probe actions take as long as one event.
constexpr size_t kActionsPerEvent = 16;

uint64_t Mhz(const Chip& chip, size_t step) { return chip.frequencies_khz[step] / 1000; }

// A DMA that is faster than the probes' port moves more beats than there are cycles.
uint64_t StalledCycles(SimTime elapsed, uint64_t beats) {
  return std::max(elapsed * probe::kCyclesPerNs, beats) - beats;
}

// Of the cycles in which an array computes this layer.
ArrayUtilization Utilization(const Chip& chip, const Layer& layer) {
  const Mapping mapping(ArrayOf(chip), layer);
  return {StallFreeUsage(mapping), mapping.array};
}

}  // namespace

JobRun::JobRun(Hardware& hardware, Scheduler& scheduler, Executor& executor, uint32_t cluster,
               std::shared_ptr<Job> job)
    : hardware_(hardware),
      scheduler_(scheduler),
      executor_(executor),
      cluster_(cluster),
      job_(std::move(job)),
      width_(job_->all_clusters ? hardware.chip.clusters : 1) {}

Step JobRun::Resume() {
  UsageTracker& usage = hardware_.usage;
  const SimTime elapsed = hardware_.engine.now() - phase_began_;
  if (phase_ != Phase::kNew) BookTime(elapsed);
  switch (phase_) {
    case Phase::kNew:
      usage.Ran(width_ > 1 ? Thread::kMultiCoreGraph : Thread::kSingleCoreGraph,
                job_->network->layers.size());
      if (std::exchange(job_->begun, true)) break;
      Fire(probe::kBegin);
      Fire(probe::Tracepoint::kWorkloadStart);
      if (hardware_.chip.has_host_link()) return CallOverLink();
      break;
    case Phase::kCalling:
      break;
    case Phase::kOnLink:
      job_->link_left -= elapsed;
      break;
    case Phase::kRestoring:
      job_->saved = false;
      Fire(probe::Tracepoint::kRestored);
      break;
    case Phase::kLoading:
      job_->load_time += elapsed;
      job_->load_left -= loading_bytes_;
      if (job_->load_left > 0) break;
      hardware_.cache.Insert({job_->weights_id, job_->layer}, Weights().cached_bytes);
      EndLoad();
      break;
    case Phase::kThrottled:
      usage.Note("tpu_throttle_stall_count", elapsed * Mhz(hardware_.chip, step_) / 1000 * width_);
      if (!job_->probes) break;
      for (const probe::Channel channel : {probe::Channel::kIn0, probe::Channel::kOut0}) {
        job_->probes->Stalled(channel, probe::Stall::kLock, elapsed * probe::kCyclesPerNs);
      }
      break;
    case Phase::kComputing:
      job_->layer_time += elapsed;
      if (!BookFolds()) break;
      job_->stream_left = StreamTimeLeft();
      if (job_->stream_left > 0) return Stream();
      EndLayer();
      break;
    case Phase::kStreaming:
      job_->layer_time += elapsed;
      job_->stream_left -= elapsed;
      if (job_->stream_left == 0) EndLayer();
      break;
    case Phase::kSaving:
      usage.Note("hardware_ctx_save_time", elapsed, cluster_);
      usage.Note("hardware_ctx_save_time_max", elapsed, cluster_);
      job_->saved = true;
      Fire(probe::Tracepoint::kSaved);
      scheduler_.Requeue(cluster_);
      return Step::Done();
  }
  phase_ = Phase::kNew;
  phase_began_ = hardware_.engine.now();
  step_ = hardware_.step;
  return AtFence();
}

Step JobRun::AtFence() {
  const bool finished = job_->layer == job_->network->layers.size() && job_->link_left == 0;
  if (finished || job_->cancelled) {
    if (finished) hardware_.usage.Note("inference_count", 1, cluster_);
    job_->cancelled = !finished;
    if (finished) Fire(probe::Tracepoint::kWorkloadDone);
    Fire(probe::kEnd);
    scheduler_.Finish(cluster_);
    return Step::Done();
  }
  if (std::exchange(hardware_.jam_next_fence, false))
    return Step::Await(Signal::Pending(), "locked up");
  if (const Job* rival = scheduler_.Rival(*job_)) return Preempt(*rival);
  if (job_->saved)
    return Transfer(Phase::kRestoring, hardware_.chip.context_bytes * width_, "restore");
  if (job_->link_left > 0) {
    return Wait(Phase::kOnLink, job_->link_left, job_->layer == 0 ? "input" : "output");
  }
  if (!job_->cache_hit) BeginLayer();
  if (job_->load_left > 0) return LoadWeights();
  if (job_->stream_left > 0) return Stream();
  if (scheduler_.TakeThrottle(cluster_)) {
    phase_ = Phase::kThrottled;
    return Step::Stall(hardware_.chip.throttle_stall_ns, "throttled");
  }
  return Compute();
}

Step JobRun::CallOverLink() {
  job_->link_left = InputNs(hardware_.chip, *job_->network);
  hardware_.energy.AddTraffic(job_->network->InputBytes(), job_->network->OutputBytes());
  phase_ = Phase::kCalling;
  phase_began_ = hardware_.engine.now();
  return Step::Stall(hardware_.chip.link_overhead_ns, "overhead");
}

void JobRun::BeginLayer() {
  Fire(probe::Tracepoint::kLoadStart);
  // As on a Coral, where a model that was compiled alone takes the whole cache for itself.
  if (hardware_.chip.has_host_link()) hardware_.cache.Claim(job_->weights_id);
  const WeightSplit weights = Weights();
  const bool cached = hardware_.cache.Use({job_->weights_id, job_->layer});
  job_->load_left = cached ? 0 : weights.cached_bytes;
  job_->cache_hit = job_->load_left == 0 && weights.streamed_bytes == 0;
  if (job_->load_left == 0) EndLoad();
}

// Without a host link, all of a layer's weights are loaded before it starts.
WeightSplit JobRun::Weights() const {
  if (!hardware_.chip.has_host_link())
    return {LoadedWeightBytes(layer(), hardware_.cache.capacity())};
  return SplitWeights(layer(), job_->earlier_weights, hardware_.cache.capacity());
}

Step JobRun::Preempt(const Job& rival) {
  const bool by_hardware = rival.priority == Priority::kRealtime;
  UsageTracker& usage = hardware_.usage;
  Fire(probe::Tracepoint::kPreempt);
  usage.Note("context_preempt_count", 1, cluster_);
  if (by_hardware) {
    const SimTime waited = hardware_.engine.now() - std::max(rival.arrived, dispatched_);
    usage.Note("hardware_preempt_count", 1, cluster_);
    usage.Note("scalar_fence_wait_time", waited, cluster_);
    usage.Note("scalar_fence_wait_time_max", waited, cluster_);
  }
  const bool within_op = job_->cache_hit.has_value();
  if ((by_hardware || within_op) && !job_->saved) {
    return Transfer(Phase::kSaving, hardware_.chip.context_bytes * width_, "save");
  }
  scheduler_.Requeue(cluster_);
  return Step::Done();
}

Step JobRun::LoadWeights() {
  const uint64_t piece_bytes = model::kTransferPiece * hardware_.chip.weights_mb_per_s() / 1000;
  loading_bytes_ = job_->from_client ? std::min(job_->load_left, piece_bytes) : job_->load_left;
  return Transfer(Phase::kLoading, loading_bytes_, "load weights");
}

Step JobRun::Stream() {
  return Wait(Phase::kStreaming, job_->stream_left,
              hardware_.chip.has_host_link() ? "stream weights" : "stream activations");
}

Step JobRun::Wait(Phase phase, SimTime left, std::string_view label) {
  phase_ = phase;
  phase_began_ = hardware_.engine.now();
  return Step::Stall(job_->from_client ? std::min(left, model::kTransferPiece) : left, label);
}

Step JobRun::Transfer(Phase phase, uint64_t bytes, std::string_view label) {
  phase_ = phase;
  hardware_.usage.Ran(phase == Phase::kLoading ? Thread::kGraphDma : Thread::kDma, bytes >> 10);
  const bool writes = phase == Phase::kSaving;
  hardware_.energy.AddTraffic(writes ? 0 : bytes, writes ? bytes : 0);
  Signal done = Signal::Pending();
  const Chip& chip = hardware_.chip;
  const uint64_t rate = phase == Phase::kLoading ? chip.weights_mb_per_s() : chip.dma_mb_per_s;
  hardware_.dma.Push(std::make_unique<TimedTask>(NsToMove(bytes, rate), label), {}, done);
  return Step::Await(std::move(done), label);
}

Step JobRun::Compute() {
  const Mapping mapping(ArrayOf(hardware_.chip), layer());
  phase_ = Phase::kComputing;
  folds_left_ = mapping.folds() - job_->folds_done;
  fold_cycles_ = mapping.fold_cycles() - job_->fold_cycles_done;
  // Full rounds first, so that the number of busy arrays holds for the whole step.
  rounds_ = std::max<uint64_t>(1, folds_left_ / width_);
  if (job_->from_client && mapping.fold_cycles() > model::kFoldPieceCycles) {
    rounds_ = 1;
    ends_folds_ = fold_cycles_ <= model::kFoldPieceCycles;
    fold_cycles_ = std::min(fold_cycles_, model::kFoldPieceCycles);
  }
  hardware_.computing.Add(phase_began_, BusyArrays());
  hardware_.usage.Ran(width_ > 1 ? Thread::kIntercore : Thread::kTpu, mapping.folds());
  if (hardware_.step_timeline == nullptr) return Step::Busy(TimeOfRounds(rounds_), {});
  label_ = fmt::format("uid {} {}", job_->uid, layer().name);
  const ArrayUtilization percent = Utilization(hardware_.chip, layer());
  details_ = ShapeDetails(layer());
  details_.insert(details_.end(), {{"folds", mapping.folds()},
                                   {"overall_util_percent", percent.overall},
                                   {"mapping_efficiency_percent", percent.mapping}});
  return Step::Busy(TimeOfRounds(rounds_), label_, &details_);
}

void JobRun::TraceStay(uint32_t track) const {
  const SimTime now = hardware_.engine.now();
  if (now == dispatched_) return;
  const double computing = static_cast<double>(job_->computed - computed_before_) /
                           static_cast<double>((now - dispatched_) * width_);
  const auto cycles = static_cast<double>(std::max<uint64_t>(job_->cycles - cycles_before_, 1));
  hardware_.timeline->DetailedSpan(track, fmt::format("uid {} {}", job_->uid, job_->network->name),
                                   dispatched_, now,
                                   {{"first_layer", first_layer_},
                                    {"layers", job_->layer - first_layer_},
                                    {"clusters", uint64_t{width_}},
                                    {"computing_percent", 100 * computing},
                                    {"overall_util_percent", percent_cycles_ / cycles}});
}

SimTime JobRun::TimeOfRounds(uint64_t rounds) const {
  const bool ends_layer = ends_folds_ && rounds * width_ >= folds_left_;
  return CeilDiv((rounds * fold_cycles_ - (ends_layer ? 1 : 0)) * 1000, Mhz(hardware_.chip, step_));
}

void JobRun::StopAtFence() {
  if (phase_ != Phase::kComputing) return;
  const SimTime now = hardware_.engine.now();
  const uint64_t begun =
      CeilDiv((now - phase_began_) * Mhz(hardware_.chip, step_), fold_cycles_ * 1000);
  if (begun >= rounds_) return;
  rounds_ = std::max<uint64_t>(begun, 1);
  executor_.CutShort(phase_began_ + TimeOfRounds(rounds_));
}

// Returns whether they were the last of the layer.
bool JobRun::BookFolds() {
  hardware_.computing.Add(hardware_.engine.now(), -BusyArrays());
  const uint64_t folds = std::min(rounds_ * width_, folds_left_);
  const bool ends_layer = ends_folds_ && folds == folds_left_;
  const uint64_t cycles = folds * fold_cycles_ - (ends_layer ? 1 : 0);
  hardware_.usage.Charge(job_->uid, step_, cycles, job_->tag);
  job_->cycles += cycles;
  BookEnergy(cycles);
  if (hardware_.timeline != nullptr) {
    percent_cycles_ += static_cast<double>(cycles) * Utilization(hardware_.chip, layer()).overall;
  }
  job_->folds_done += ends_folds_ ? folds : 0;
  job_->fold_cycles_done = ends_folds_ ? 0 : job_->fold_cycles_done + fold_cycles_;
  return ends_layer;
}

// With a host link, what crosses it is the host's DRAM traffic, and activations stay on the chip.
void JobRun::BookEnergy(uint64_t cycles) {
  if (hardware_.chip.has_host_link()) {
    return hardware_.energy.AddComputing(layer(), cycles, Weights().streamed_bytes, 0);
  }
  const DramTraffic traffic = CompulsoryDramTraffic(layer());
  hardware_.energy.AddComputing(layer(), cycles, traffic.input_bytes, traffic.output_bytes);
}

void JobRun::BookTime(SimTime elapsed) {
  if (phase_ == Phase::kComputing) {
    const auto busy = static_cast<uint32_t>(BusyArrays());
    job_->computed += elapsed * busy;
    job_->waited += elapsed * (width_ - busy);
  }
  // Real networks wait long for weights on a link, but never for more than a fold's worth a fold.
  // So that wait is free, and only input and output count there.
  const bool linked = hardware_.chip.has_host_link();
  if (phase_ == (linked ? Phase::kOnLink : Phase::kStreaming)) {
    job_->waited += elapsed * width_;
    scheduler_.ChargeWaiting(*job_, false);
  }
  // Not `elapsed`, which includes the wait for other clusters' transfers.
  if (phase_ == Phase::kLoading && !linked) {
    job_->waited += loading_bytes_ * 1000 / hardware_.chip.dma_mb_per_s * width_;
  }
  scheduler_.NoteHeld(*job_, elapsed * width_);
}

// What streams beside the folds may outlast them. With DRAM that is the layer's input and output,
// each on a channel of its own. With a host link they stay on the chip, and it is the uncached
// weights.
SimTime JobRun::StreamTimeLeft() const {
  const Chip& chip = hardware_.chip;
  const DramTraffic traffic = CompulsoryDramTraffic(layer());
  const SimTime needed = chip.has_host_link()
                             ? NsToMove(Weights().streamed_bytes, chip.link_in_mb_per_s)
                             : chip.TransferNs(std::max(traffic.input_bytes, traffic.output_bytes));
  return needed - std::min(needed, job_->layer_time);
}

void JobRun::Fire(uint32_t site) {
  if (!job_->probes) return;
  const size_t actions = job_->probes->Fire(site, hardware_.engine.now(), job_->probe_values);
  if (actions == 0) return;
  hardware_.engine.Spend(actions / kActionsPerEvent);
  scheduler_.NoteHeld(*job_, actions * model::kProbeActionWeight);
}

void JobRun::EndLoad() {
  const SimTime elapsed = std::exchange(job_->load_time, 0);
  if (!job_->probes) return;
  if (!*job_->cache_hit) {
    const uint64_t beats = CompulsoryDramTraffic(layer()).weight_bytes / probe::kBytesPerCycle;
    job_->probes->Ran(probe::Channel::kIn1, beats);
    job_->probes->Stalled(probe::Channel::kIn1, probe::Stall::kMemory,
                          StalledCycles(elapsed, beats));
  }
  Fire(probe::Tracepoint::kLoadDone);
  Fire(probe::LoadLine(job_->layer));
  Fire(probe::Tracepoint::kExecuteStart);
}

void JobRun::EndLayer() {
  const SimTime time = std::exchange(job_->layer_time, 0);
  if (job_->probes) {
    for (const auto& [channel, bytes] :
         {std::pair(probe::Channel::kIn0, layer().input_elements),
          std::pair(probe::Channel::kOut0, layer().output_elements())}) {
      const uint64_t beats = CeilDiv(bytes, probe::kBytesPerCycle);
      job_->probes->Ran(channel, beats);
      job_->probes->Stalled(channel, probe::Stall::kStream, StalledCycles(time, beats));
    }
    Fire(probe::Tracepoint::kExecuteDone);
    Fire(probe::RunLine(job_->layer));
  }
  UsageTracker& usage = hardware_.usage;
  // The hit or miss is counted with the op, so that their sum equals the ops in every report.
  usage.Note("tpu_op_count", 1, cluster_);
  usage.Note(*job_->cache_hit ? MetricRow("param_cache_hit_count") : "param_cache_miss_count", 1);
  job_->cache_hit.reset();
  job_->folds_done = 0;
  job_->earlier_weights += layer().weight_elements();
  const bool last = ++job_->layer == job_->network->layers.size();
  if (last && hardware_.chip.has_host_link())
    job_->link_left = OutputNs(hardware_.chip, *job_->network);
}

}  // namespace accelstat
