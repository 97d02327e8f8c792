#pragma once

#include <map>

#include "driver/report/report.h"

namespace accelstat {

// Shares a meter's energy out, to the last microjoule. What the device drew while nobody was busy
// is set apart. The rest goes to the accounts in proportion to their time, but none pays more than
// the device can draw in its time. What is left is unattributed.
class EnergySplit {
 public:
  // Appends usage of energy to a report that has a `meter`.
  void Split(Report& report);

 private:
  // Both return what the accounts have not paid.
  uint64_t ChargeBusy(uint64_t energy_uj, uint64_t busy_us, uint64_t most_uw, Report& report);
  uint64_t ChargeAllowances(uint64_t energy_uj, uint64_t span_us, Report& report);

  std::map<Account, uint64_t>
      waiting_us_;  // Since the meter last moved, which may be several reports ago.
  // What an account could have paid and did not. Sensors lag and move in steps, so the next spans
  // may hold some of this one's energy.
  struct Allowance {
    uint64_t energy_uj = 0, age_us = 0;
  };
  std::map<Account, Allowance> allowances_;
};

}  // namespace accelstat
