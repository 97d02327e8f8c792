// Where the daemon serves when no flag says otherwise, and so where clients look.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <string>

namespace accelstat {

inline constexpr const char* kSystemMount = "/mnt/accel";
inline constexpr const char* kSystemSocket = "/run/accel/accel.sock";

// For an ordinary user. Whoever uses it checks that it belongs to that user.
inline std::string UserFolder() {
  const char* runtime = std::getenv("XDG_RUNTIME_DIR");
  if (runtime != nullptr && runtime[0] == '/') return runtime;
  return "/tmp/accel-" + std::to_string(geteuid());
}
inline std::string UserMount() { return UserFolder() + "/accel"; }
inline std::string UserSocket() { return UserFolder() + "/accel.sock"; }
inline std::string OwnSocket() { return geteuid() == 0 ? kSystemSocket : UserSocket(); }

// The socket that a flag or else $ACCEL_SOCKET names. Empty if neither does.
inline std::string NamedSocket(const std::string& given) {
  const char* named = std::getenv("ACCEL_SOCKET");
  return given.empty() && named != nullptr ? named : given;
}

}  // namespace accelstat
