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
  using ByAccount = std::map<Account, uint64_t>;

  // Returns what the accounts have not paid.
  uint64_t ChargeBusy(uint64_t energy_uj, uint64_t busy_us, uint64_t most_uw, Report& report);

  ByAccount waiting_us_;  // Since the meter last moved, which may be several reports ago.
  // What an account could have paid and did not. A meter moves in steps, so the next span may hold
  // some of this one's energy.
  ByAccount allowance_uj_;
};

}  // namespace accelstat
