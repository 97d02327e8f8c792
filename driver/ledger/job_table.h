#pragma once

#include <absl/container/flat_hash_map.h>

#include "driver/ledger/uid_table.h"
#include "driver/report/report.h"

namespace accelstat {

inline constexpr size_t kMaxJobs = 4096;

// Time and energy per job, in bounded memory. When it is full, the jobs that have been idle longest
// move to one row, of kOverflowUid and kOtherJobs, so the sums stay exact.
class JobTable {
 public:
  void Add(const Account& account, const Amount& amount);

  std::vector<AccountShare> ByAccount() const;
  // Adding these to an empty table gives one that goes on like this one.
  std::vector<AccountShare> IdlestFirst() const;

  size_t size() const { return rows_.size(); }
  // Changes whenever the contents do.
  uint64_t version() const { return clock_; }

 private:
  struct Row {
    Amount amount;
    uint64_t last_active = 0;
  };

  void EvictIdlest();

  absl::flat_hash_map<Account, Row> rows_;
  uint64_t clock_ = 0;
};

}  // namespace accelstat
