#include <arpa/inet.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include "daemon/faces/http/server.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr char kEveryHost[] = "*";

union IpAddress {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;
};

std::optional<IpAddress> ParseIp(const std::string& host, uint16_t port) {
  IpAddress address{};
  if (host.starts_with('[') && host.ends_with(']')) {
    address.v6.sin6_family = AF_INET6;
    address.v6.sin6_port = htons(port);
    const std::string inner = host.substr(1, host.size() - 2);
    if (inet_pton(AF_INET6, inner.c_str(), &address.v6.sin6_addr) == 1) return address;
  } else {
    address.v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    if (inet_pton(AF_INET, host.c_str(), &address.v4.sin_addr) == 1) return address;
  }
  return std::nullopt;
}

// At boot the address may not be up yet, and usage must be counted meanwhile.
bool BindEarly(int fd, const IpAddress& address, socklen_t bytes, const std::string& host) {
  if (bind(fd, &address.any, bytes) == 0) return true;
  const int on = 1;
  if (errno != EADDRNOTAVAIL || setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof on) != 0 ||
      bind(fd, &address.any, bytes) != 0) {
    return false;
  }
  spdlog::warn("--listen: this machine has no address {} yet; HTTP is served once it does", host);
  return true;
}

absl::StatusOr<TcpListener> BindTcp(const std::string& host, uint16_t port) {
  std::optional<IpAddress> address = ParseIp(host, port);
  if (!address) return Invalid("{} is not an IP address", Quote(host));
  const bool v6 = address->any.sa_family == AF_INET6;
  Fd fd(socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1, off = 0;
  socklen_t bytes = v6 ? sizeof address->v6 : sizeof address->v4;
  if (!fd || setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      (v6 && setsockopt(fd.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off) != 0) ||
      !BindEarly(fd.get(), *address, bytes, host) || listen(fd.get(), SOMAXCONN) != 0 ||
      getsockname(fd.get(), &address->any, &bytes) != 0) {
    const absl::Status why = SystemError("cannot listen on {}:{}", host, port);
    return Error(why.code(), "{}; give --listen another address or port", Message(why));
  }
  port = ntohs(v6 ? address->v6.sin6_port : address->v4.sin_port);
  return TcpListener{std::move(fd), fmt::format("{}:{}", host, port)};
}

}  // namespace

absl::Status ParseListen(const std::string& text, HttpOptions& options) {
  const size_t colon = text.rfind(':');
  if (colon == std::string::npos || text.ends_with(']')) {
    return Invalid("{} is not HOST:PORT; try localhost:9464", Quote(text));
  }
  const auto port = ParseInteger<uint16_t>(text.substr(colon + 1));
  if (!port) return Invalid("{} is not a port from 0 to 65535", Quote(text.substr(colon + 1)));
  std::string host = text.substr(0, colon);
  if (host.empty()) {
    host = kEveryHost;
  } else if (Lower(host) == "localhost") {
    host = "127.0.0.1";
  } else if (!ParseIp(host, *port)) {
    return Invalid("{} is not an IPv4 address, an [IPv6] address, localhost, or empty for all",
                   Quote(host));
  }
  options.host = host;
  options.port = *port;
  return absl::OkStatus();
}

absl::StatusOr<TcpListener> ListenTcp(const HttpOptions& options) {
  if (options.host != kEveryHost) return BindTcp(options.host, options.port);
  const bool has_v6 = static_cast<bool>(Fd(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)));
  return BindTcp(has_v6 ? "[::]" : "0.0.0.0", options.port);
}

}  // namespace accelstat
