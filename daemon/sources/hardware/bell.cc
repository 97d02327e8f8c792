#include "daemon/sources/hardware/bell.h"

#include <sys/inotify.h>

namespace accelstat {

Bell::Bell(Loop& loop)
    : events_watch_(loop, [this] { Ring(); }),
      inotify_watch_(loop, [this] { Ring(); }),
      pause_(loop) {}

Bell::Subscription Bell::Subscribe(std::function<void()> on_ring) {
  Subscription subscription = std::make_shared<std::function<void()>>(std::move(on_ring));
  subscribers_.push_back(subscription);
  return subscription;
}

void Bell::Connect(const std::shared_ptr<KernelEvents>& events,
                   const std::vector<std::string>& folders) {
  if (events->bell() >= 0) events_ = events;
  // Unlike fanotify, inotify needs no rights. It does not say who opened, but a scan finds that.
  for (const std::string& folder : folders) {
    if (!inotify_) inotify_ = Fd(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    inotify_add_watch(inotify_.get(), folder.c_str(), IN_OPEN);
  }
  if (!pausing_) Listen();
}

void Bell::Listen() {
  pausing_ = false;
  events_watch_.Stop();
  inotify_watch_.Stop();
  if (events_) events_watch_.Start(events_->bell());
  if (inotify_) inotify_watch_.Start(inotify_.get());
}

void Bell::Ring() {
  // A user who opens a device over and over must not keep the loop busy.
  pausing_ = true;
  events_watch_.Stop();
  inotify_watch_.Stop();
  After(pause_, std::chrono::milliseconds(50), [this] { Listen(); });

  if (events_) events_->SilenceBell();
  char opens[16 << 10];
  if (inotify_) std::ignore = read(inotify_.get(), opens, sizeof opens);
  for (const auto& subscriber : subscribers_) {
    if (const Subscription on_ring = subscriber.lock()) (*on_ring)();
  }
}

}  // namespace accelstat
