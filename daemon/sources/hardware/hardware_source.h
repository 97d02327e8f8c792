#pragma once

#include "daemon/blocking_thread.h"
#include "daemon/sources/hardware/bell.h"
#include "driver/sources/hardware/reader.h"

namespace accelstat {

// A real device, read on a thread of its own. While a read hangs, the device is stale, and nothing
// else is held up.
class HardwareSource final : public Source {
 public:
  // A read that takes `patience` has hung.
  HardwareSource(Loop& loop, DeviceInfo info, std::unique_ptr<DeviceReader> reader,
                 Reporter::Options options, Clock::duration patience, Bell& bell);
  ~HardwareSource() override;

  DeviceInfo info() const override { return info_; }
  LinkState state() const override;
  void Start(OnDone ready) override;
  void Stop() override { stopped_ = true; }
  void Sample() override;
  void Poll() override;

 private:
  void Read();
  void Glance();
  // Runs `step` on the thread. Then it plans the next glance, and calls `then` on the loop.
  void Run(std::function<void(Reporter&)> step, std::function<void()> then);
  void OnBell();
  void OnHang();

  DeviceInfo info_;
  std::unique_ptr<DeviceReader> reader_;  // Until the start, when the saved state is known.
  Reporter::Options options_;
  std::shared_ptr<Reporter> reporter_;  // For the thread alone.
  BlockingThread thread_;
  Bell::Subscription subscription_;
  Clock::time_point next_read_at_, next_glance_at_;
  bool wants_glance_ = false, bell_rang_ = false;
  bool wanted_ = false, hung_ = false, stopped_ = false;
};

}  // namespace accelstat
