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
  bool resting(uint64_t now_ns) const { return now_ns < rest_until_ns_; }
  void Rouse() { rest_until_ns_ = 0; }
  // Call it after each such read.
  void NoteRead(const std::string& folder, bool counters_moved, uint64_t now_ns);

 private:
  Clock::duration rest_{};
  uint64_t rest_until_ns_ = 0;
};

}  // namespace accelstat
