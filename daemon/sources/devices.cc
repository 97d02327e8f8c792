#include "daemon/sources/devices.h"

#include <spdlog/spdlog.h>

namespace accelstat {

Devices::Devices(Loop& loop, const DeviceOptions& options)
    : loop_(loop),
      next_(options),
      lookout_(loop, options, std::bind_front(&Devices::OnFound, this)) {}

Devices::Running::Running(Loop& loop, const DeviceOptions& options, std::unique_ptr<Source> owned)
    : source(std::move(owned)),
      timer(loop),
      device(options, *source, [this](Clock::time_point when) { WakeAt(when); }) {}

void Devices::Running::WakeAt(Clock::time_point when) {
  // Waking early is harmless, and cheaper than moving the timer for every read.
  if (when >= wake_at) return;
  wake_at = when;
  After(timer, when - Clock::now(), [this] {
    wake_at = Clock::time_point::max();
    device.Poll();
  });
}

void Devices::Add(std::unique_ptr<Source> source, std::shared_ptr<const Past> past) {
  Running& added = running_.emplace_back(loop_, next_, std::move(source));
  ++next_.index;
  if (past) added.device.Restore(past->totals);
  added.past = std::move(past);
}

std::vector<Device*> Devices::all() {
  std::vector<Device*> devices;
  devices.reserve(running_.size());
  for (Running& running : running_) devices.push_back(&running.device);
  return devices;
}

void Devices::Keep(Running& running) {
  store_->Adopt(running.device);
  if (running.past) store_->AddPast(running.device.index(), running.past->history);
  running.past.reset();
}

void Devices::Start(Store& store, OnDone ready) {
  store_ = &store;
  for (Running& running : running_) Keep(running);
  lookout_.Start(store.SavedRealDevices(),
                 [this, ready = std::move(ready)] { StartFrom(0, ready); });
}

void Devices::KeepLooking(std::function<void(Device&)> on_added) {
  on_added_ = std::move(on_added);
  lookout_.KeepLooking();
}

void Devices::OnFound(std::unique_ptr<Source> source) {
  if (running_.size() == kMaxDevices) {
    return spdlog::warn("{} is left out: there may be {} devices", source->info().id, kMaxDevices);
  }
  Add(std::move(source));
  Running& added = running_.back();
  Keep(added);
  const DeviceInfo& info = added.device.info();
  spdlog::info("accel{} is {} {} ({})", added.device.index(), info.chip->name, info.id, info.kind);
  if (!on_added_) return;
  added.source->Start([](const absl::Status&) {});
  on_added_(added.device);
}

void Devices::StartFrom(size_t first, OnDone ready) {
  if (stopping_) return;
  if (first == running_.size()) return ready(absl::OkStatus());
  running_[first].source->Start(
      [this, ready = std::move(ready), first](const absl::Status& status) {
        asio::post(loop_, [=, this] {
          if (!status.ok()) return ready(status);
          StartFrom(first + 1, ready);
        });
      });
}

void Devices::Drain(Freshness freshness, const OnLastReport& each,
                    const std::function<void()>& done) {
  stopping_ = true;
  lookout_.Stop();
  if (running_.empty()) return done();
  const auto waiting = std::make_shared<size_t>(running_.size());
  for (Running& running : running_) {
    Device& device = running.device;
    device.sampler().Refresh(freshness, [&device, each, done, waiting](const absl::Status& status) {
      if (device.info().ends_with_daemon) each(device.index(), status);
      if (--*waiting == 0) done();
    });
  }
}

void Devices::Stop() {
  for (Running& running : running_) {
    running.source->Stop();
    running.device.OnDown(absl::CancelledError("the daemon is stopping"));
  }
}

}  // namespace accelstat
