#pragma once

#include <cmath>

#include "firmware-sim/device/model.h"
#include "proto/base/time.h"

namespace accelstat {

// Maps wall time to the simulated time that should have been reached, at a given speed.
class Pacer {
 public:
  explicit Pacer(double speed) : speed_(speed) {}

  bool unlimited() const { return std::isinf(speed_); }
  bool held() const { return speed_ == 0; }

  // Do not call it when unlimited(): time then goes as fast as the work does.
  SimTime Target() const {
    const double paced = static_cast<double>(ToNs(Clock::now() - start_)) * speed_;
    return skipped_ + static_cast<SimTime>(std::min(paced, static_cast<double>(model::kEndOfTime)));
  }
  void Skip(SimTime time) { skipped_ += time; }
  void SkipTo(SimTime when) { Skip(when - std::min(when, Target())); }

  // Wall time until `when` is due, or Clock::duration::max() for never.
  Clock::duration Until(SimTime when) const {
    if (when == kForever) return Clock::duration::max();
    const SimTime target = unlimited() ? when : Target();
    if (when <= target) return {};
    if (held()) return Clock::duration::max();
    const double ns = std::min(static_cast<double>(when - target) / speed_, 3.6e12);
    return std::chrono::nanoseconds(static_cast<int64_t>(ns) + 1);
  }

 private:
  double speed_;
  Clock::time_point start_ = Clock::now();
  SimTime skipped_ = 0;
};

}  // namespace accelstat
