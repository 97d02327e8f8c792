// Where a model file's data lies on a given design. As it is read, a network has SCALE-Sim's rule:
// every operand passes through DRAM, at a byte an element. Other networks keep that rule.
#pragma once

#include "firmware-sim/workload/network.h"

namespace accelstat {

// On an array that has `room_bytes` for activations.
Layer PlacedLayer(const Network& network, size_t index, uint64_t room_bytes);
// The firmware knows one input of a layer, so what arrives beside it becomes a part of it.
Layer AsSent(Layer layer);
Network WithinRoom(Network network, uint64_t room_bytes);

// Applies the chip and the bytes of the options. A chip with DRAM keeps activations in its pool L1.
// One with a host link gets only the layers that the Edge TPU's compiler would map, which may be
// none.
void ApplyOptions(const NetworkOptions& options, Network& network);
// Fails if it has no layer left.
absl::Status CheckRunsOnChip(const Network& network);

}  // namespace accelstat
