#include "firmware-sim/model/layer_run.h"

#include <fmt/format.h>

#include "firmware-sim/model/panel.h"
#include "firmware-sim/model/traffic.h"

namespace accelstat {
namespace {

// For the size of a slice of simulation: finding so many missing words takes as long as an event.
constexpr uint64_t kWordsPerEvent = 64;

}  // namespace

// Takes the array through the steps of each fold in turn.
class LayerRun::StepsTask final : public Task {
 public:
  explicit StepsTask(LayerRun& run) : run_(run) {}

  Step Resume() override {
    while (next_ == run_.steps_.size()) {
      if (fold_ && fold_->last) return Step::Done();
      fold_ = fold_ ? NextFold(run_.mapping_, *fold_) : FirstFold(run_.mapping_);
      run_.steps_.clear();
      next_ = 0;
      run_.PlanFold(*fold_);
    }
    const auto& [kind, cycles, label] = run_.steps_[next_++];
    return {kind, cycles, {}, label};
  }

 private:
  LayerRun& run_;
  std::optional<Fold> fold_;
  size_t next_ = 0;
};

ArrayHardware::ArrayHardware(const ArrayShape& design, FoldModel fold_model, Timeline* detail)
    : shape(design),
      model(fold_model),
      timeline(detail),
      fold_track(detail != nullptr ? detail->AddTrack("folds") : 0),
      array(engine, "array", detail) {
  if (detail == nullptr || !shape.has_bandwidth()) return;
  for (const Operand operand : kOperands) {
    port_tracks[operand] = detail->AddTrack(fmt::format("{} port", kOperandNames[operand]));
  }
}

LayerRun::LayerRun(ArrayHardware& hardware, const Layer& layer)
    : hardware_(hardware), layer_(layer), mapping_(hardware.shape, layer) {
  if (const std::optional<Srams>& srams = hardware.shape.srams) {
    for (const Operand operand : kOperands) {
      misses_[operand] = MissesOf(operand, mapping_, layer);
      const uint64_t slack =
          operand == kOfmap ? srams->kb[operand] * 1024 : HalfBytes(operand, *srams);
      if (srams->bandwidth) ports_.emplace_back(*srams->bandwidth, slack);
    }
  }
  hardware.array.Push(std::make_unique<StepsTask>(*this));
}

PerOperand<uint64_t> LayerRun::BytesOf(const Fold& fold) {
  PerOperand<uint64_t> bytes{};
  if (!hardware_.shape.srams) return bytes;
  for (const Operand operand : kOperands) bytes[operand] = misses_[operand]->In(fold);
  hardware_.engine.Spend(bytes[kIfmap] / kWordsPerEvent);
  if (fold.index == 0) bytes[kIfmap] += layer_.arriving_bytes;
  filter_words_ += bytes[kFilter];
  bytes[kFilter] =
      layer_.placement.WeightBytes(filter_words_) - usage_.operands[kFilter].dram_bytes;
  for (const Operand operand : kOperands) usage_.operands[operand].dram_bytes += bytes[operand];
  return bytes;
}

// A tile is an element for each place in the array, or all that the fold has if that is less.
uint64_t LayerRun::TileBytes(Operand operand, uint64_t fold_bytes) const {
  const uint64_t elements = mapping_.array.rows * mapping_.array.columns;
  return std::min(fold_bytes,
                  operand == kFilter ? layer_.placement.WeightBytes(elements) : elements);
}

void LayerRun::PlanFold(const Fold& fold) {
  const FoldTiming timing = TimeFold(hardware_.model, mapping_, fold);
  PerOperand<uint64_t> streamed = BytesOf(fold), loaded{};
  if (fold.index == 0 && !ports_.empty()) {
    for (const Operand input : {kIfmap, kFilter}) {
      const uint64_t tile = TileBytes(input, streamed[input]);
      streamed[input] -= tile;
      usage_.fill_cycles = std::max(usage_.fill_cycles, ports_[input].Read(tile, 0));
      NoteTransfer(input, tile);
      const Srams& srams = hardware_.shape.srams.value();
      if (srams.fills_halves)
        usage_.fill_cycles =
            std::max(usage_.fill_cycles, ports_[input].CyclesFor(HalfBytes(input, srams)));
    }
    WaitUntil(usage_.fill_cycles, "fill");
  }
  for (const Operand input : {kIfmap, kFilter}) {
    if (RoleOf(input, mapping_.array.dataflow) == Role::kStationary)
      std::swap(streamed[input], loaded[input]);
  }
  const uint64_t last_tile = fold.last ? TileBytes(kOfmap, streamed[kOfmap]) : 0;
  streamed[kOfmap] -= last_tile;

  const SimTime began = planned_;
  PlanPart(timing.load, "load", loaded);
  const SimTime loaded_at = planned_;
  PlanPart(timing.stream, "stream", streamed);
  PlanPart(timing.drain, "drain", {});
  if (fold.index == 0 || fold.last) NoteAccesses(fold, timing, began, loaded_at);
  if (hardware_.timeline != nullptr) TraceFold(fold, began);

  const uint64_t used = fold.rows * fold.columns;
  ++usage_.folds;
  usage_.macs += used * mapping_.in_time;
  usage_.mapped_elements += used;
  usage_.compute_window += timing.compute_window;
  usage_.sram += FoldTraffic(hardware_.model, mapping_, fold);
  if (!fold.last || ports_.empty()) return;
  usage_.drain_cycles = WaitUntil(ports_[kOfmap].Write(last_tile, planned_), "final write");
  NoteTransfer(kOfmap, last_tile);
}

void LayerRun::PlanPart(uint64_t cycles, std::string_view label,
                        const PerOperand<uint64_t>& bytes) {
  if (cycles > 0) steps_.emplace_back(Step::Kind::kBusy, cycles, label);
  const SimTime start = std::exchange(planned_, planned_ + cycles);
  if (ports_.empty()) return;
  PerOperand<SimTime> ready{};
  for (const Operand operand : kOperands) {
    if (bytes[operand] == 0) continue;
    DramPort& port = ports_[operand];
    ready[operand] =
        operand == kOfmap ? port.Write(bytes[operand], start) : port.Read(bytes[operand], start);
    if (operand == kOfmap) ready[operand] = port.absorbed_at();
    NoteTransfer(operand, bytes[operand]);
  }
  const Operand slowest =
      std::ranges::max(kOperands, {}, [&](Operand operand) { return ready[operand]; });
  usage_.stall_cycles += WaitUntil(ready[slowest], kOperandNames[slowest]);
}

uint64_t LayerRun::WaitUntil(SimTime time, std::string_view label) {
  if (time <= planned_) return 0;
  steps_.emplace_back(Step::Kind::kStall, time - planned_, label);
  return time - std::exchange(planned_, time);
}

void LayerRun::NoteTransfer(Operand operand, uint64_t bytes) {
  if (bytes == 0) return;
  const DramPort& port = ports_[operand];
  std::optional<CycleRange>& range = usage_.operands[operand].port_range;
  // A cycle that two transfers share is shown in the first.
  const SimTime first = std::max(port.began_at(), range ? range->last + 1 : 0);
  range = {range ? range->first : first, port.free_at() - 1};
  if (hardware_.timeline == nullptr || first > range->last) return;
  hardware_.timeline->DetailedSpan(hardware_.port_tracks[operand],
                                   operand == kOfmap ? "write" : "read", began_ + first,
                                   began_ + port.free_at(), {{"bytes", bytes}});
}

// Accesses are placed by SCALE-Sim's timing. EQueue's fold is shorter, so they are scaled to it. A
// part's stalls come before its last access, and after its first.
void LayerRun::NoteAccesses(const Fold& fold, const FoldTiming& timing, SimTime began,
                            SimTime loaded) {
  const auto time_of = [&](uint64_t cycle, SimTime load_from, SimTime stream_from) {
    if (hardware_.model == FoldModel::kEqueue) {
      cycle = static_cast<uint64_t>(__uint128_t{cycle} * timing.cycles() / mapping_.fold_cycles());
    }
    return cycle < timing.load ? load_from + cycle : stream_from + cycle - timing.load;
  };
  for (const Operand operand : kOperands) {
    const Panel panel = PanelOf(operand, mapping_, fold);
    CycleRange& range = usage_.operands[operand].sram_range;
    if (fold.index == 0) range.first = time_of(panel.first_cycle, began, loaded);
    range.last =
        time_of(panel.last_cycle(), loaded - timing.load, planned_ - timing.stream - timing.drain);
  }
}

void LayerRun::TraceFold(const Fold& fold, SimTime began) const {
  const uint64_t used = fold.rows * fold.columns;
  const ArrayUtilization percent({.cycles = planned_ - began,
                                  .folds = 1,
                                  .macs = used * mapping_.in_time,
                                  .mapped_elements = used},
                                 hardware_.shape);
  hardware_.timeline->DetailedSpan(
      hardware_.fold_track, fmt::format("fold {} ({}x{})", fold.index, fold.rows, fold.columns),
      began_ + began, began_ + planned_,
      {{"rows", fold.rows},
       {"columns", fold.columns},
       {"steps", mapping_.in_time},
       {"overall_util_percent", percent.overall},
       {"mapping_efficiency_percent", percent.mapping}});
}

ArrayUsage LayerRun::Result() const {
  ArrayUsage usage = usage_;
  usage.cycles = hardware_.engine.now() - began_;
  usage.sram.filter_reads = layer_.placement.WeightBytes(usage.sram.filter_reads);
  const DramTraffic least = CompulsoryDramTraffic(layer_);
  const PerOperand<uint64_t> least_bytes = {least.input_bytes, least.weight_bytes,
                                            least.output_bytes};
  for (const Operand operand : kOperands) {
    OperandUsage& own = usage.operands[operand];
    if (!hardware_.shape.srams) own.dram_bytes = least_bytes[operand];
    (operand == kOfmap ? usage.dram_written_bytes : usage.dram_read_bytes) += own.dram_bytes;
    if (!ports_.empty()) own.port_cycles = ports_[operand].CyclesFor(own.dram_bytes);
  }
  return usage;
}

}  // namespace accelstat
