// One layer on the array: the fill, the folds, and the drain.
#pragma once

#include "firmware-sim/engine/executor.h"
#include "firmware-sim/model/array_usage.h"
#include "firmware-sim/model/misses.h"

namespace accelstat {

// The parts of a design that take time. Layers run on it in turn.
struct ArrayHardware {
  // `detail` gets the folds, the array's steps and the transfers.
  ArrayHardware(const ArrayShape& design, FoldModel fold_model, Timeline* detail);

  const ArrayShape shape;
  const FoldModel model;
  Timeline* const timeline;
  const uint32_t fold_track;
  PerOperand<uint32_t> port_tracks{};
  Engine engine;
  Executor array;
};

// Making it starts the layer, which is over once the engine has no more events.
class LayerRun {
 public:
  LayerRun(ArrayHardware& hardware, const Layer& layer);
  LayerRun(const LayerRun&) = delete;

  uint64_t folds_done() const { return usage_.folds; }
  ArrayUsage Result() const;

 private:
  class StepsTask;

  // Works out the fold's times, and queues the array's steps for it.
  void PlanFold(const Fold& fold);
  PerOperand<uint64_t> BytesOf(const Fold& fold);
  uint64_t TileBytes(Operand operand, uint64_t fold_bytes) const;
  // Runs a part of a fold while the ports move `bytes`. It cannot end before they have.
  void PlanPart(uint64_t cycles, std::string_view label, const PerOperand<uint64_t>& bytes);
  void NoteTransfer(Operand operand, uint64_t bytes);
  // Returns how long the array waits.
  uint64_t WaitUntil(SimTime time, std::string_view label);
  void NoteAccesses(const Fold& fold, const FoldTiming& timing, SimTime began, SimTime loaded);
  void TraceFold(const Fold& fold, SimTime began) const;

  ArrayHardware& hardware_;
  const Layer& layer_;
  const Mapping mapping_;
  const SimTime began_ = hardware_.engine.now();
  PerOperand<std::unique_ptr<Misses>> misses_;  // Null without SRAMs.
  std::vector<DramPort> ports_;                 // One for each operand, if there is a bandwidth.
  uint64_t filter_words_ = 0;
  SimTime planned_ = 0;  // The end of the last step, from the layer's start.
  std::vector<std::tuple<Step::Kind, SimTime, std::string_view>> steps_;
  ArrayUsage usage_;
};

}  // namespace accelstat
