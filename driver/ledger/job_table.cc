#include "driver/ledger/job_table.h"

#include <algorithm>

namespace accelstat {

void JobTable::Add(const Account& account, const Amount& amount) {
  if (rows_.size() == kMaxJobs && !rows_.contains(account)) EvictIdlest();
  Row& row = rows_[account];
  row.amount += amount;
  row.last_active = ++clock_;
}

// An eighth at once, so that a stream of new jobs costs little for each.
void JobTable::EvictIdlest() {
  std::vector<AccountShare> idlest = IdlestFirst();
  idlest.resize(kMaxJobs / 8);
  Amount evicted;
  for (const auto& [account, amount] : idlest) {
    evicted += amount;
    rows_.erase(account);
  }
  Add({kOverflowUid, std::string(kOtherJobs)}, evicted);
}

std::vector<AccountShare> JobTable::ByAccount() const {
  std::vector<AccountShare> shares;
  shares.reserve(rows_.size());
  for (const auto& [account, row] : rows_) shares.push_back({account, row.amount});
  std::sort(shares.begin(), shares.end(),
            [](const AccountShare& a, const AccountShare& b) { return a.account < b.account; });
  return shares;
}

std::vector<AccountShare> JobTable::IdlestFirst() const {
  std::vector<std::pair<uint64_t, const std::pair<const Account, Row>*>> order;
  order.reserve(rows_.size());
  for (const auto& entry : rows_) order.emplace_back(entry.second.last_active, &entry);
  std::sort(order.begin(), order.end());
  std::vector<AccountShare> shares;
  shares.reserve(order.size());
  for (const auto& [last_active, entry] : order) {
    shares.push_back({entry->first, entry->second.amount});
  }
  return shares;
}

}  // namespace accelstat
