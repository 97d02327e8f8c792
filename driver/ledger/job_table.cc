#include "driver/ledger/job_table.h"

#include <algorithm>
#include <map>

namespace accelstat {

void JobTable::Add(const Usage& usage) {
  if (rows_.size() == kMaxJobs && !rows_.contains(usage.account)) MakeRoomFor(usage.account.uid);
  Row& row = rows_[usage.account];
  row.amount += usage.amount;
  row.is_private = usage.account.is_private;
  row.last_active = ++clock_;
  has_private_names_ |= row.is_private;
}

// Frees an eighth of the table at once, so that a stream of new jobs costs little for each. A uid
// that has a quarter of the table gives up its own rows, and cannot push the others out.
void JobTable::MakeRoomFor(int32_t uid) {
  std::vector<Usage> idlest = IdlestFirst();
  const auto is_anothers = [uid](const Usage& row) { return row.account.uid != uid; };
  const auto anothers = static_cast<size_t>(std::ranges::count_if(idlest, is_anothers));
  const bool over_share = kMaxJobs - anothers >= kMaxJobs / 4;
  if (over_share) std::erase_if(idlest, is_anothers);
  idlest.resize(kMaxJobs / 8);

  Usage others{{over_share ? uid : kOverflowUid, std::string(kOtherJobs)}};
  for (const auto& [account, amount] : idlest) {
    others.amount += amount;
    rows_.erase(account);
  }
  Add(others);
}

std::vector<Usage> JobTable::ShownTo(const Viewer& viewer) const {
  std::map<Account, Amount> sums;
  for (const auto& [key, row] : rows_) {
    const Account account{key.uid, key.job, row.is_private};
    sums[{key.uid, std::string(account.JobFor(viewer))}] += row.amount;
  }
  std::vector<Usage> shown;
  shown.reserve(sums.size());
  for (const auto& [account, amount] : sums) shown.push_back({account, amount});
  return shown;
}

std::vector<Usage> JobTable::IdlestFirst() const {
  std::vector<std::pair<uint64_t, const std::pair<const Account, Row>*>> order;
  order.reserve(rows_.size());
  for (const auto& entry : rows_) order.emplace_back(entry.second.last_active, &entry);
  std::sort(order.begin(), order.end());
  std::vector<Usage> jobs;
  jobs.reserve(order.size());
  for (const auto& [last_active, entry] : order) {
    const auto& [account, row] = *entry;
    jobs.push_back({{account.uid, account.job, row.is_private}, row.amount});
  }
  return jobs;
}

}  // namespace accelstat
