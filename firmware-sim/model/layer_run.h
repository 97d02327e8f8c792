// One layer on the array: the fill, the folds, and the drain.
#pragma once

#include "firmware-sim/model/array_usage.h"

namespace accelstat {

// The parts of a design that take time. Layers run on it in turn.
struct ArrayHardware {
  // `detail` gets the folds, the array's steps and the transfers.
  ArrayHardware(const ArrayShape& design, FoldModel fold_model, Timeline* detail);

  const ArrayShape shape;
  const FoldModel model;
  Timeline* const timeline;
  const uint32_t fold_track;
  Engine engine;
  Executor array;
  PerOperand<std::unique_ptr<Executor>> ports;  // Null if the bandwidth has no limit.
};

// Making it starts the layer, which is over once the engine has no more events.
class LayerRun {
 public:
  LayerRun(ArrayHardware& hardware, const Layer& layer);
  LayerRun(const LayerRun&) = delete;

  uint64_t folds_done() const { return usage_.folds; }
  ArrayUsage Result() const;

 private:
  class FoldsTask;

  // The first or last access to an SRAM. Its time depends on the stalls before it.
  struct Mark {
    FoldCycle place;
    SimTime* time;
  };

  void EndFold(const Fold& fold, const FoldTiming& timing, SimTime began);
  void TraceFold(const Fold& fold, SimTime began) const;

  ArrayHardware& hardware_;
  const Layer& layer_;
  const Mapping mapping_;
  const SimTime began_ = hardware_.engine.now();
  SimTime folds_ended_ = began_;
  std::vector<DoubleBuffer> buffers_;  // One for each operand, if there are SRAMs.
  std::vector<Mark> marks_;
  ArrayUsage usage_;
};

}  // namespace accelstat
