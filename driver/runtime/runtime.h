#pragma once

#include "driver/runtime/contexts.h"
#include "driver/runtime/options.h"

namespace accelstat {

// What is held on a device: its memory, and the contexts that hold it.
struct Runtime {
  Runtime(const DeviceOptions& options, Jobs::Settle settle)
      : memory(*options.chip),
        contexts(options.index, *options.budgets, memory, options.quota, std::move(settle)) {}

  DeviceMemory memory;
  Contexts contexts;
};

}  // namespace accelstat
