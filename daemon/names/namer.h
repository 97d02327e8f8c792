// Looks up the names of those who use a device while they do, since pods go and users change
// groups. It asks once in each quarter of an hour with usage, on a thread: the user database may be
// remote.
#pragma once

#include <absl/container/flat_hash_set.h>

#include "daemon/blocking_thread.h"
#include "daemon/store/label_table.h"
#include "driver/report/account.h"

namespace accelstat {

class Namer {
 public:
  using OnFound = std::function<void(std::vector<LabelChange>)>;

  Namer(Loop& loop, std::string host_root, OnFound on_found)
      : loop_(loop), host_root_(std::move(host_root)), on_found_(std::move(on_found)) {}

  void Note(const Account& account, int64_t unix_s);
  // Calls `then` once all that was noted has been looked up, or a lookup hangs.
  void WhenDone(std::function<void()> then);
  const std::map<int64_t, std::string>& user_names() const { return user_names_; }  // By shown uid.

 private:
  void LookUp();
  void Release();

  Loop& loop_;
  std::string host_root_;
  OnFound on_found_;
  int64_t quarter_ = 0;
  absl::flat_hash_set<Account> noted_;  // In that quarter. A user has no job, and a job uid 0.
  std::vector<std::pair<Account, int64_t>> wanted_;
  std::vector<std::function<void()>> waiting_;
  bool hung_ = false;
  std::map<int64_t, std::string> user_names_;
  std::optional<BlockingThread> thread_;
};

}  // namespace accelstat
