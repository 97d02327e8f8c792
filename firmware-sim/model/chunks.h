// An operand's DRAM traffic, in the pieces that fill one half of its SRAM.
//
// The array reads an input from one half. A word that is not there yet costs a DRAM read, and takes
// a place. Once all places are taken, the array turns to the other half, which starts empty. That
// is SCALE-Sim's rule in its CALC mode. Outputs take a place each, and are never read back.
#pragma once

#include <memory>
#include <optional>

#include "firmware-sim/model/fold.h"

namespace accelstat {

// A cycle of a layer's run, with no stalls, in SCALE-Sim's timing.
struct FoldCycle {
  uint64_t fold = 0;
  uint64_t cycle = 0;
};

struct Chunk {
  uint64_t words = 0;
  FoldCycle first_use;
};

class Chunks {
 public:
  virtual ~Chunks() = default;
  // Nothing once the layer has no more.
  virtual std::optional<Chunk> Next() = 0;
};

// Takes a few steps for each fold and chunk, unless the layer's windows must be walked. The mapping
// must have SRAMs.
std::unique_ptr<Chunks> ChunksOf(Operand operand, const Mapping& mapping, const Layer& layer);

// At least as many as ChunksOf gives.
uint64_t MostChunks(Operand operand, const Mapping& mapping, const Layer& layer);

}  // namespace accelstat
