#pragma once

#include <sys/types.h>

#include <cstdint>

namespace accelstat {

// Who holds something on the device. A scenario's tenants have pid 0.
struct Owner {
  uid_t uid = 0;
  pid_t pid = 0;
  uint64_t context = 0;
};

// Who is asking. A context's details are for its own uid and for admins.
struct Viewer {
  uid_t uid = 0;
  bool admin = false;

  bool MaySee(const Owner& owner) const { return admin || owner.uid == uid; }
};

// For what anyone may read, such as /metrics.
inline constexpr Viewer kPublic{.uid = static_cast<uid_t>(-1)};

}  // namespace accelstat
