// Turns a report's holds into time held and memory. An account's processes count once, and each
// moment is shared equally among the accounts that held the device then.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "driver/report/report.h"

namespace accelstat {

class HoldSplit {
 public:
  // Adds to the report's usage. The device's clock has moved by `span_ns` in `dates`. An account
  // that was busy has held the device for at least that long.
  void Split(uint64_t span_ns, Interval dates, Report& report);

  std::vector<Allocation>& allocations() { return allocations_; }
  const std::vector<Allocation>& allocations() const { return allocations_; }
  // The accounts that held the device at the end of the last report, with their memory.
  const absl::flat_hash_map<Account, uint64_t>& holding() const { return holding_; }

 private:
  std::vector<Allocation> allocations_;
  absl::flat_hash_map<Account, uint64_t> holding_;
  absl::flat_hash_map<Account, double> unbooked_mib_s_;  // Each is below 1.
};

}  // namespace accelstat
