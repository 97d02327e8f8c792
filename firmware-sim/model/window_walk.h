// The misses of a convolution's input. Its windows overlap or pass the edge, and no formula says
// which words are then still in the SRAM, so every read is followed.
#pragma once

#include "firmware-sim/model/misses.h"

namespace accelstat {

// Of one group's input with its padding. A walk keeps 2 bytes for each, and 4 for each output
// pixel.
inline constexpr uint64_t kMaxWalkedInput = uint64_t{1} << 28;

// False if each element of the layer's M x K input is a stored word of its own.
bool NeedsWalk(const Layer& layer);

// For a layer that needs a walk. UINT64_MAX if it does not fit.
uint64_t WalkedInput(const Layer& layer);

// The layer must need a walk, within the limit.
std::unique_ptr<Misses> WalkWindows(const Mapping& mapping, const Layer& layer, uint64_t half);

}  // namespace accelstat
