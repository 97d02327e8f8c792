#pragma once

#include "proto/base/time.h"

namespace accelstat {

// Keeps a flood of like events from flooding the log: a burst of five, then one each ten seconds.
class RateLimit {
 public:
  bool Allow(Clock::time_point now = Clock::now()) {
    constexpr auto kGap = std::chrono::seconds(10);
    if (paid_until_ > now + 4 * kGap) return false;
    paid_until_ = std::max(paid_until_, now) + kGap;
    return true;
  }

 private:
  Clock::time_point paid_until_;
};

}  // namespace accelstat
