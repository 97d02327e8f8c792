#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "accel/v1/accel.pb.h"
#include "driver/report/identity.h"

namespace accelstat {

// Running totals of what each uid and each process holds in one pool.
class Holders {
 public:
  void Add(const Owner& owner, uint64_t bytes);
  void Remove(const Owner& owner, uint64_t bytes);

  uint64_t HeldBy(uid_t uid) const;
  // Largest first.
  std::vector<accel::v1::MemoryHolder> LargestUids(size_t count) const;
  // Adds every uid, and the processes that `viewer` may see.
  void Describe(const Viewer& viewer, accel::v1::MemoryView& view) const;

 private:
  struct Use {
    uint64_t bytes = 0;
    uint64_t buffers = 0;

    accel::v1::MemoryHolder Of(uid_t uid) const;
  };

  using Rank = std::pair<int64_t, uid_t>;  // Negated bytes, so that the largest sorts first.

  void Rerank(uid_t uid, uint64_t bytes_before);

  std::map<uid_t, Use> uids_;
  // Kept in order, since thousands of tenants can run out of memory at one instant.
  std::set<Rank> ranking_;
  std::map<std::pair<uid_t, pid_t>, Use> processes_;
};

}  // namespace accelstat
