#pragma once

#include <deque>

#include "daemon/sources/firmware/kept_scenario_file.h"
#include "daemon/sources/hardware/lookout.h"
#include "daemon/store/live/store.h"

namespace accelstat {

inline constexpr uint32_t kMaxDevices = 256;

// Usage from before the daemon starts, such as the part of a replay that has no times.
struct Past {
  Ledger totals;
  Bookings history;
};

// The daemon's devices. It owns their sources, and runs them on the loop.
class Devices {
 public:
  Devices(Loop& loop, const DeviceOptions& options);

  // For a function of kinds.cc, to make a source with and to add its device.
  Loop& loop() { return loop_; }
  const DeviceOptions& next_options() const { return next_; }
  void Add(std::unique_ptr<Source> source, std::shared_ptr<const Past> past = nullptr);
  KeptScenarioFile& scenario() { return scenario_; }
  // Real devices are added later, as this finds them.
  Lookout& lookout() { return lookout_; }

  std::vector<Device*> all();
  // Looks for real devices, gives each device its saved totals, and starts them. The store must be
  // destroyed first.
  void Start(Store& store, OnDone ready);
  // From now on, real devices that appear are started too.
  void KeepLooking(std::function<void(Device&)> on_added);
  // Asks all for a last report, and starts no more. `each` hears of the devices that end with the
  // daemon, and so lose what they have not reported.
  using OnLastReport = std::function<void(uint32_t device, const absl::Status&)>;
  void Drain(Freshness freshness, const OnLastReport& each, const std::function<void()>& done);
  void Stop();

 private:
  struct Running {
    Running(Loop& loop, const DeviceOptions& options, std::unique_ptr<Source> owned);
    void WakeAt(Clock::time_point when);

    std::unique_ptr<Source> source;
    Timer timer;
    Clock::time_point wake_at = Clock::time_point::max();
    Device device;
    std::shared_ptr<const Past> past;  // Until the store has it.
  };

  void OnFound(std::unique_ptr<Source> source);
  void Keep(Running& running);
  // One after another, so that a mistake that they share is reported once.
  void StartFrom(size_t first, OnDone ready);

  Loop& loop_;
  DeviceOptions next_;
  KeptScenarioFile scenario_;
  Lookout lookout_;
  Store* store_ = nullptr;
  std::function<void(Device&)> on_added_;
  std::deque<Running> running_;
  bool stopping_ = false;
};

}  // namespace accelstat
