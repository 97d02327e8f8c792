// The ops that take no time and work on parts: components, grids and buffers.
#pragma once

#include "firmware-sim/equeue/frame.h"

namespace accelstat::equeue {

// Each returns the op's result, which means nothing once the run has failed.
Value CreateComponent(Machine& machine, Frame& frame, const Op& op);
Value GetField(Machine& machine, Frame& frame, const Op& op);
Value Splat(Machine& machine, Frame& frame, const Op& op);
Value Extract(Machine& machine, Frame& frame, const Op& op);
Value Alloc(Machine& machine, Frame& frame, const Op& op);

void AddFields(Machine& machine, Frame& frame, const Op& op);
// Frees the operands from `first` on.
void Dealloc(Machine& machine, Frame& frame, const Op& op, size_t first, const Issuer& task);

}  // namespace accelstat::equeue
