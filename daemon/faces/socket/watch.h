#pragma once

#include "daemon/faces/socket/connection.h"
#include "driver/device/device.h"

namespace accelstat {

// Sends a snapshot whenever an interval has brought a change, until it is destroyed.
class Watch : public std::enable_shared_from_this<Watch> {
 public:
  Watch(Loop& loop, Connection& connection, Device& device, const accel::v1::Request& request,
        Lease lease);
  void Look();

 private:
  // A call of `method` in the uid's next turn, if this is still there.
  std::function<void()> InTurn(void (Watch::*method)());
  void SendIfChanged();

  Connection& connection_;
  Device& device_;
  uint64_t id_;
  bool omit_uids_;
  Clock::duration interval_;
  Timer timer_;
  Lease lease_;
  std::optional<size_t> last_sent_;
  uint64_t dropped_ = 0;
};

}  // namespace accelstat
