#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>
#include <string_view>

#include "daemon/loop.h"
#include "proto/base/fd.h"
#include "proto/base/text.h"

namespace accelstat {

// Tells systemd of our state, if it started us. The protocol is one datagram, which is not worth
// linking libsystemd for.
inline void NotifySystemd(std::string_view state) {
  const char* given = std::getenv("NOTIFY_SOCKET");
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string_view path = given != nullptr ? given : "";
  if (path.empty() || path.size() >= sizeof address.sun_path) return;
  path.copy(address.sun_path, path.size());
  if (path[0] == '@') address.sun_path[0] = '\0';
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sendto(socket.get(), state.data(), state.size(), MSG_DONTWAIT | MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&address),
         static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
}

// Tells systemd that the loop still turns, twice in each WatchdogSec=, if the unit has that.
inline void FeedWatchdog(Timer& timer) {
  const auto number = [](const char* name) {
    const char* text = std::getenv(name);
    return ParseInteger<int64_t>(text != nullptr ? text : "");
  };
  const std::optional<int64_t> limit_us = number("WATCHDOG_USEC"), pid = number("WATCHDOG_PID");
  if (limit_us <= 0 || pid.value_or(getpid()) != getpid()) return;
  NotifySystemd("WATCHDOG=1");
  After(timer, std::chrono::microseconds(limit_us.value_or(0) / 2),
        [&timer] { FeedWatchdog(timer); });
}

}  // namespace accelstat
