#pragma once

#include "driver/report/report.h"

namespace accelstat {

// Shares a meter's energy out, to the last microjoule. For the time in which the device was not
// busy, its idle power is set apart. The rest goes to the accounts, in proportion to their time.
// A device that gives no time cannot be called idle, so all its energy is unattributed.
class EnergySplit {
 public:
  // If the idle power is not given, it is learnt whenever the meter moves and nobody was busy.
  // Until then, idle time is taken to cost as much as busy time, so that nobody is overcharged.
  void set_idle_power_uw(std::optional<uint64_t> power_uw) { given_idle_uw_ = power_uw; }

  // Appends usage of energy to a report that has a `meter`.
  void Split(Report& report);

 private:
  uint64_t IdleEnergy(const MeterSpan& meter, uint64_t busy_us);

  std::optional<uint64_t> given_idle_uw_, learnt_idle_uw_;
  std::vector<Usage> busy_;  // Since the meter last moved, which may be several reports ago.
};

}  // namespace accelstat
