#pragma once

#include <memory>

#include "driver/runtime/budget.h"
#include "driver/runtime/context_memory.h"
#include "proto/base/time.h"
#include "proto/chips/chip.h"

namespace accelstat {

// What the user chose for one device. The device and its source both read it.
struct DeviceOptions {
  uint32_t index = 0;
  const Chip* chip = &Janeiro();  // Until firmware says what it is.
  Clock::duration max_age = std::chrono::milliseconds(10);
  Clock::duration poll_interval = std::chrono::seconds(1);
  Clock::duration watchdog = std::chrono::seconds(5);
  // With --clock: usage is dated by simulated time, which began at this Unix time.
  std::optional<int64_t> clock_start;
  MemoryQuota quota;
  std::shared_ptr<Budgets> budgets = std::make_shared<Budgets>();  // Copies share them.
};

}  // namespace accelstat
