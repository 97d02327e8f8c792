#pragma once

#include "driver/device/device.h"
#include "driver/sources/replay/replay_source.h"

namespace accelstat {

// A device that has only the reports that a test gives it.
struct FedDevice {
  explicit FedDevice(const Chip& chip = Janeiro())
      : source({.chip = &chip}, std::make_shared<Tape>(), std::nullopt) {}

  ReplaySource source;
  Device device{{}, source, [](Clock::time_point) {}};
};

}  // namespace accelstat
