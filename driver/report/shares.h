#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "driver/report/report.h"

namespace accelstat {

// Calls `visit(uid, job, amount)` with all of a report's usage, each part once. An account may come
// several times. No job gets more time than its uid was charged, whatever the report says.
template <typename Visit>
void ForEachShare(const Report& report, const Visit& visit) {
  absl::flat_hash_map<int32_t, uint64_t> unclaimed_us;  // Of the uids that have jobs.
  for (const auto& [account, amount] : report.shares) {
    if (amount.time_us > 0) unclaimed_us[account.uid];
  }
  for (const Charge& charge : report.charges) {
    const auto claimed = unclaimed_us.empty() ? unclaimed_us.end() : unclaimed_us.find(charge.uid);
    if (claimed != unclaimed_us.end()) {
      claimed->second += charge.time_us;
    } else if (charge.time_us > 0) {
      visit(charge.uid, std::string_view(), Amount{charge.time_us});
    }
  }
  for (const AccountShare& share : report.shares) {
    Amount amount = share.amount;
    if (amount.time_us > 0) {
      uint64_t& left_us = unclaimed_us[share.account.uid];
      amount.time_us = std::min(amount.time_us, left_us);
      left_us -= amount.time_us;
    }
    if (amount != Amount()) visit(share.account.uid, std::string_view(share.account.job), amount);
  }
  // In the order of the charges, since a hash map's order differs from run to run.
  for (size_t i = 0; i < report.charges.size() && !unclaimed_us.empty(); ++i) {
    const auto left = unclaimed_us.extract(report.charges[i].uid);
    if (left && left.mapped() > 0) visit(left.key(), std::string_view(), Amount{left.mapped()});
  }
}

}  // namespace accelstat
