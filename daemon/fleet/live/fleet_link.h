#pragma once

#include "daemon/fleet/fleet_sender.h"
#include "daemon/services.h"

namespace accelstat {

// Sends the history to a fleet now and then, on a thread of its own. The loop never waits for it.
class FleetLink {
 public:
  // It sends at once. `services` must outlive it.
  FleetLink(Services& services, const std::string& url, Clock::duration interval);

  // Sends once more, after the loop has stopped. It gives up on a server that takes over 3 s.
  void Finish();

 private:
  struct Shared {
    FleetSender sender;
    std::atomic<bool> stopping = false;
  };

  int64_t CompleteUntil() const;
  void Send();
  void OnSent(const absl::Status& status);

  Services& services_;
  const Clock::duration interval_;
  const std::shared_ptr<Shared> shared_;
  Timer timer_;
  BlockingThread thread_;
};

}  // namespace accelstat
