#pragma once

#include <absl/container/node_hash_map.h>

#include <vector>

#include "driver/ledger/uid_table.h"
#include "driver/report/report.h"

namespace accelstat {

inline constexpr size_t kMaxJobs = 4096;

// Time and energy per job, in bounded memory. When it is full, the jobs that have been idle longest
// move to a row named kOtherJobs, so the sums stay exact.
class JobTable {
 public:
  void Add(const Usage& usage);
  void Reserve(size_t rows) { rows_.reserve(std::min(rows, kMaxJobs)); }

  // By account. The jobs of a uid whose names are hidden from the viewer are one row.
  std::vector<Usage> ShownTo(const Viewer& viewer) const;
  // Adding these to an empty table gives one that goes on like this one.
  std::vector<Usage> IdlestFirst() const;

  size_t size() const { return rows_.size(); }
  bool has_private_names() const { return has_private_names_; }
  // Changes whenever the contents do.
  uint64_t version() const { return clock_; }

 private:
  struct Row {
    Amount amount;
    bool is_private = false;
    uint64_t last_active = 0;
  };

  void MakeRoomFor(int32_t uid);

  // A map of nodes, since most of a flat one's memory would be empty places for these large rows.
  absl::node_hash_map<Account, Row> rows_;
  uint64_t clock_ = 0;
  bool has_private_names_ = false;
};

}  // namespace accelstat
