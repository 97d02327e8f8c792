#pragma once

#include <sys/types.h>

#include <cstddef>
#include <memory>

#include "driver/identity.h"
#include "proto/base/status.h"

namespace accelstat {

// What one uid holds across its connections.
struct PeerLoad {
  static constexpr size_t kMaxConnections = 256;
  static constexpr size_t kMaxInputBytes = 64 << 20;

  size_t connections = 0;
  size_t input_bytes = 0;
};

// Who is at the other end, as the kernel tells it.
struct Peer {
  uid_t uid = 0;
  pid_t pid = 0;
  bool admin = false;
  std::shared_ptr<PeerLoad> load;

  Viewer viewer() const { return {uid, admin}; }
  absl::Status RequireAdmin(std::string_view action) const {
    if (admin) return absl::OkStatus();
    return Error(absl::StatusCode::kPermissionDenied,
                 "uid {} may not {}; that is for root, the daemon's user and its --admin-group",
                 uid, action);
  }
};

}  // namespace accelstat
