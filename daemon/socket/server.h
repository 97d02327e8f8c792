#pragma once

#include <absl/container/flat_hash_map.h>

#include "daemon/services.h"
#include "daemon/socket/connection.h"
#include "proto/base/unix_socket.h"

namespace accelstat {

// Accepts clients, and finds out who they are.
class SocketServer {
 public:
  SocketServer(const Services& services, UnixListener listener);

  void Start() { watch_.Start(listener_.fd()); }
  void Stop();

 private:
  void Accept();
  absl::StatusOr<Peer> Identify(int socket);

  const Services& services_;
  UnixListener listener_;
  ReadWatch watch_;
  Timer pause_;
  RateLimit log_limit_;
  absl::flat_hash_map<uid_t, std::weak_ptr<PeerLoad>> loads_;
  std::vector<std::weak_ptr<Connection>> connections_;
  size_t next_sweep_ = 0;
};

}  // namespace accelstat
