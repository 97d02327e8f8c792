#pragma once

#include <string>

#include "proto/base/time.h"

namespace accelstat {

// Whether the device of this sysfs folder is powered down, or on its way there or back.
bool IsAsleep(const std::string& folder);

// Some reads wake a device, and each restarts the time that it waits before it sleeps. So while its
// counters stand still, such reads get ever rarer, until it has had the time to fall asleep.
class SleepGuard {
 public:
  bool resting() const { return Clock::now() < rest_until_; }
  void Rouse() { rest_until_ = {}; }
  // Call it after each such read.
  void NoteRead(const std::string& folder, bool counters_moved);

 private:
  Clock::duration rest_{};
  Clock::time_point rest_until_;
};

}  // namespace accelstat
