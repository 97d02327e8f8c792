#pragma once

#include <deque>

#include "daemon/config.h"
#include "daemon/loop.h"

namespace accelstat {

// Feeds the files of --replay to devices that have no firmware.
class Player {
 public:
  // Without --speed, every buffer is applied when this returns.
  static absl::StatusOr<std::unique_ptr<Player>> Create(Loop& loop, const Config& config);

  std::deque<Device>& devices() { return devices_; }
  // Starts recorded time.
  void Start() {}

 private:
  std::deque<Device> devices_;
};

}  // namespace accelstat
