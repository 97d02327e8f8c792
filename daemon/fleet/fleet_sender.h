// Brings a fleet's server up to date with a state.
//
// The state notes which quarters of an hour have changed, and which sending last had each. Every
// sending has a random token, and the server keeps that of the last one that it took. So after a
// lost answer, or a restore of the server, that token says what to send again. A token that the
// state does not know means that the state itself has gone back, or has a twin.
#pragma once

#include "daemon/bills/scope.h"
#include "daemon/fleet/postgres.h"
#include "daemon/store/history.h"

namespace accelstat {

// For one thread at a time, and every call blocks.
class FleetSender {
 public:
  FleetSender(std::string url, std::shared_ptr<History> history)
      : url_(std::move(url)), history_(std::move(history)) {}

  // The state must have all usage up to `complete_unix_s`. It stops early if `go_on` says so.
  absl::Status Send(const BillScope& devices, int64_t complete_unix_s,
                    const std::function<bool()>& go_on);

 private:
  absl::Status CatchUp(Postgres& server, const BillScope& devices);

  const std::string url_;
  const std::shared_ptr<History> history_;
  std::optional<int64_t> head_;           // The server's token, if it is known.
  std::optional<int64_t> heard_unix_us_;  // When the server last took a page of ours.
  int64_t reached_unix_us_ = 0;           // Of that page.
};

}  // namespace accelstat
