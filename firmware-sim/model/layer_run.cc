#include "firmware-sim/model/layer_run.h"

#include <fmt/format.h>

#include "firmware-sim/model/panel.h"
#include "firmware-sim/model/traffic.h"

namespace accelstat {
namespace {

// For the size of a slice of simulation: finding so many words of a chunk takes as long as an
// event.
constexpr uint64_t kWordsPerEvent = 64;

// Holds the array until a signal is raised.
class WaitTask final : public Task {
 public:
  WaitTask(Signal signal, std::string_view label) : signal_(std::move(signal)), label_(label) {}
  Step Resume() override { return signal_.raised() ? Step::Done() : Step::Await(signal_, label_); }

 private:
  Signal signal_;
  std::string_view label_;
};

}  // namespace

// Takes the folds in turn. It runs to the next cycle at which an SRAM's halves swap, waits there if
// it must, and goes on.
class LayerRun::FoldsTask final : public Task {
 public:
  FoldsTask(LayerRun& run, const Fold& fold)
      : run_(run), fold_(fold), timing_(TimeFold(run.hardware_.model, run.mapping_, fold)) {}

  Step Resume() override {
    for (;;) {
      if (std::optional<Step> step = NextStepOfFold()) return *std::move(step);
      run_.EndFold(fold_, timing_, *began_);
      if (fold_.last) return Step::Done();
      fold_ = NextFold(run_.mapping_, fold_);
      timing_ = TimeFold(run_.hardware_.model, run_.mapping_, fold_);
      began_.reset();
      cycle_ = 0;
    }
  }

 private:
  std::optional<Step> NextStepOfFold() {
    Engine& engine = run_.hardware_.engine;
    if (!began_) began_ = engine.now();
    uint64_t stop = timing_.cycles();
    for (size_t operand = 0; operand < run_.buffers_.size(); ++operand) {
      DoubleBuffer& buffer = run_.buffers_[operand];
      while (SwapCycle(buffer) <= cycle_) {
        if (!buffer.ready().raised()) return Step::Await(buffer.ready(), kOperandNames[operand]);
        engine.Spend(buffer.next()->words / kWordsPerEvent);
        buffer.Swap();
      }
      stop = std::min(stop, SwapCycle(buffer));
    }
    if (fold_.index == 0 || fold_.last) TimeMarks();
    if (cycle_ < timing_.load) return RunTo(std::min(stop, timing_.load), "load");
    const uint64_t streamed = timing_.load + timing_.stream;
    if (cycle_ < streamed) return RunTo(std::min(stop, streamed), "stream");
    if (cycle_ < timing_.cycles()) return RunTo(stop, "drain");
    return std::nullopt;
  }

  Step RunTo(uint64_t cycle, std::string_view label) {
    return Step::Busy(cycle - std::exchange(cycle_, cycle), label);
  }

  // Accesses are placed by SCALE-Sim's timing. EQueue's fold is shorter, so they are scaled to it.
  uint64_t InThisModel(uint64_t cycle) const {
    if (run_.hardware_.model == FoldModel::kScaleSim) return cycle;
    return static_cast<uint64_t>(__uint128_t{cycle} * timing_.cycles() /
                                 run_.mapping_.fold_cycles());
  }

  // kForever if it does not swap again in this fold. Swaps that take no time can all wait for the
  // fold's end, which saves events.
  uint64_t SwapCycle(const DoubleBuffer& buffer) const {
    const std::optional<Chunk>& next = buffer.next();
    if (!next || next->first_use.fold != fold_.index) return kForever;
    if (!run_.hardware_.ports[kIfmap]) return timing_.cycles();
    return std::min(InThisModel(next->first_use.cycle), timing_.cycles());
  }

  // A mark that lies ahead gets the time that it has unless the array stalls again.
  void TimeMarks() const {
    const SimTime now = run_.hardware_.engine.now() - run_.began_;
    for (const Mark& mark : run_.marks_) {
      const uint64_t cycle = InThisModel(mark.place.cycle);
      if (mark.place.fold == fold_.index && cycle >= cycle_) *mark.time = now + cycle - cycle_;
    }
  }

  LayerRun& run_;
  Fold fold_;
  FoldTiming timing_;
  std::optional<SimTime> began_;
  uint64_t cycle_ = 0;  // Not counting stalls.
};

ArrayHardware::ArrayHardware(const ArrayShape& design, FoldModel fold_model, Timeline* detail)
    : shape(design),
      model(fold_model),
      timeline(detail),
      fold_track(detail != nullptr ? detail->AddTrack("folds") : 0),
      array(engine, "array", detail) {
  if (!shape.srams || !shape.srams->bandwidth) return;
  for (const Operand operand : kOperands) {
    ports[operand] =
        std::make_unique<Executor>(engine, fmt::format("{} port", kOperandNames[operand]), detail);
  }
}

LayerRun::LayerRun(ArrayHardware& hardware, const Layer& layer)
    : hardware_(hardware), layer_(layer), mapping_(hardware.shape, layer) {
  const Fold first = FirstFold(mapping_), last = LastFold(mapping_);
  marks_.reserve(2 * std::size(kOperands));
  for (const Operand operand : kOperands) {
    CycleRange& range = usage_.operands[operand].sram_range;
    marks_.push_back({{first.index, PanelOf(operand, mapping_, first).first_cycle}, &range.first});
    marks_.push_back({{last.index, PanelOf(operand, mapping_, last).last_cycle()}, &range.last});
  }
  if (hardware.shape.srams) {
    buffers_.reserve(std::size(kOperands));
    for (const Operand operand : kOperands) {
      buffers_.emplace_back(operand, mapping_, layer, hardware.engine,
                            hardware.ports[operand].get());
    }
    const Signal inputs[] = {buffers_[kIfmap].ready(), buffers_[kFilter].ready()};
    hardware.array.Push(std::make_unique<WaitTask>(Signal::AllOf(inputs), "fill"));
  }
  hardware.array.Push(std::make_unique<FoldsTask>(*this, first));
}

void LayerRun::EndFold(const Fold& fold, const FoldTiming& timing, SimTime began) {
  const SimTime now = hardware_.engine.now();
  const uint64_t used = fold.rows * fold.columns;
  if (hardware_.timeline != nullptr) TraceFold(fold, began);
  if (fold.index == 0) usage_.fill_cycles = began - began_;
  ++usage_.folds;
  usage_.macs += used * mapping_.in_time;
  usage_.mapped_elements += used;
  usage_.stall_cycles += now - began - timing.cycles();
  usage_.compute_window += timing.compute_window;
  usage_.sram += FoldTraffic(hardware_.model, mapping_, fold);
  if (!fold.last) return;
  folds_ended_ = now;
  if (buffers_.empty()) return;
  buffers_[kOfmap].Drain();
  hardware_.array.Push(std::make_unique<WaitTask>(buffers_[kOfmap].ready(), "final write"));
}

void LayerRun::TraceFold(const Fold& fold, SimTime began) const {
  const SimTime now = hardware_.engine.now();
  const uint64_t used = fold.rows * fold.columns;
  const ArrayUtilization percent(
      {.cycles = now - began, .folds = 1, .macs = used * mapping_.in_time, .mapped_elements = used},
      hardware_.shape);
  hardware_.timeline->DetailedSpan(
      hardware_.fold_track, fmt::format("fold {} ({}x{})", fold.index, fold.rows, fold.columns),
      began, now,
      {{"rows", fold.rows},
       {"columns", fold.columns},
       {"steps", mapping_.in_time},
       {"overall_util_percent", percent.overall},
       {"mapping_efficiency_percent", percent.mapping}});
}

ArrayUsage LayerRun::Result() const {
  ArrayUsage usage = usage_;
  usage.cycles = hardware_.engine.now() - began_;
  usage.drain_cycles = hardware_.engine.now() - folds_ended_;
  const DramTraffic least = CompulsoryDramTraffic(layer_);
  const PerOperand<uint64_t> least_bytes = {least.input_bytes, least.weight_bytes,
                                            least.output_bytes};
  for (const Operand operand : kOperands) {
    OperandUsage& own = usage.operands[operand];
    own.dram_bytes = buffers_.empty() ? least_bytes[operand] : buffers_[operand].words_moved();
    (operand == kOfmap ? usage.dram_written_bytes : usage.dram_read_bytes) += own.dram_bytes;
    if (buffers_.empty()) continue;
    own.port_cycles = buffers_[operand].port_cycles();
    if (const std::optional<CycleRange>& range = buffers_[operand].port_range()) {
      own.port_range = {range->first - began_, range->last - began_};
    }
  }
  return usage;
}

}  // namespace accelstat
