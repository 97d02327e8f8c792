// An operand's DRAM traffic, fold by fold.
//
// The array reads an input from one half of its SRAM. A word that is not there yet costs a DRAM
// read, and takes a place. Once all places are taken, the array turns to the other half, which
// starts empty. That is SCALE-Sim's rule in its CALC mode. Outputs are written in every fold, and
// never read back.
#pragma once

#include <memory>

#include "firmware-sim/model/fold.h"

namespace accelstat {

class Misses {
 public:
  virtual ~Misses() = default;
  // The words that pass to or from DRAM for a fold. Call it for each of a layer's folds in turn.
  virtual uint64_t In(const Fold& fold) = 0;
};

// Takes a few steps for each fold, unless the layer's windows must be walked. The mapping must have
// SRAMs.
std::unique_ptr<Misses> MissesOf(Operand operand, const Mapping& mapping, const Layer& layer);

// The bytes in a half of an input's SRAM.
uint64_t HalfBytes(Operand operand, const Srams& srams);

}  // namespace accelstat
