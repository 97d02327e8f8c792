#pragma once

#include "daemon/loop.h"
#include "driver/host/kernel_events.h"
#include "proto/base/fd.h"

namespace accelstat {

// Tells real devices at once when a client may have begun, so that they need not poll for that.
class Bell {
 public:
  // Its function is called for as long as it is held.
  using Subscription = std::shared_ptr<std::function<void()>>;

  explicit Bell(Loop& loop);

  Subscription Subscribe(std::function<void()> on_ring);
  // Rings for the events' own bell and for opens in `folders`, as far as they exist by now.
  void Connect(const std::shared_ptr<KernelEvents>& events,
               const std::vector<std::string>& folders);

 private:
  void Listen();
  void Ring();

  std::vector<std::weak_ptr<std::function<void()>>> subscribers_;
  std::shared_ptr<KernelEvents> events_;
  Fd inotify_;
  ReadWatch events_watch_, inotify_watch_;
  Timer pause_;
  bool pausing_ = false;
};

}  // namespace accelstat
