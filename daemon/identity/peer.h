#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>

#include "driver/report/identity.h"
#include "driver/runtime/budget.h"
#include "proto/base/status.h"

namespace accelstat {

// Root, the daemon's own user, and the members of --admin-group.
struct Admins {
  uid_t owner = geteuid();
  std::optional<gid_t> group;

  bool Include(uid_t uid, std::span<const gid_t> groups) const {
    return uid == 0 || uid == owner || std::count(groups.begin(), groups.end(), group) > 0;
  }
};

// The process at the other end of a connection, as the kernel reports it.
struct Peer {
  uid_t uid = 0;
  pid_t pid = 0;
  bool admin = false;
  std::shared_ptr<Budget> budget;

  Viewer viewer() const { return {uid, admin}; }
  absl::Status RequireAdmin(std::string_view action) const {
    if (admin) return absl::OkStatus();
    return Error(absl::StatusCode::kPermissionDenied,
                 "uid {} may not {}; that is for root, the daemon's user and its --admin-group",
                 uid, action);
  }
};

}  // namespace accelstat
