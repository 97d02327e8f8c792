#pragma once

#include <map>

#include "daemon/faces/socket/connection.h"
#include "driver/device/device.h"

namespace accelstat {

// The contexts of one connection, which no other can name. They close when it does.
class ContextCalls {
 public:
  explicit ContextCalls(Peer peer) : peer_(std::move(peer)) {}

  absl::StatusOr<Context*> Find(Device& device, uint64_t id);
  // Only an admin may name another uid, or a job, in the request.
  absl::StatusOr<accel::v1::ContextInfo> Open(Device& device, HostProcess process,
                                              const accel::v1::OpenContextRequest& request);
  // Any other call about a context that can be answered at once.
  absl::Status Call(const accel::v1::Request& request, Device& device,
                    accel::v1::Response& response);
  void CloseAll();

 private:
  absl::Status CallOn(Context& context, Contexts& contexts, const accel::v1::Request& request,
                      accel::v1::Response& response);

  Peer peer_;
  std::map<std::pair<Device*, uint64_t>, Context*> open_;
  bool closed_ = false;
};

}  // namespace accelstat
