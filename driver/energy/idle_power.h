// What a real device draws while nobody is busy. No driver tells it, so it is learnt.
#pragma once

#include "driver/report/report.h"

namespace accelstat {

// Whether the device could draw that much with no work. More is work that was not seen.
bool CouldBeIdle(const MeterSpan& meter, uint64_t power_uw);

// Learns from seconds of unbroken quiet, so that the short pauses which only frequent readings
// show do not change a bill.
class IdleLearner {
 public:
  // Gives the report's meter its idle power, which it keeps in `state`.
  void Learn(Report& report, SourceState& state);

 private:
  MeterSpan quiet_;
  uint64_t settling_ns_ = 0;  // What is left of that time after work.
  bool was_busy_ = false;     // Since the meter last moved.
  bool was_held_ = false;     // During the quiet.
};

}  // namespace accelstat
