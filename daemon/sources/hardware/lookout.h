#pragma once

#include <deque>
#include <set>

#include "daemon/blocking_thread.h"
#include "daemon/sources/hardware/bell.h"
#include "driver/runtime/options.h"
#include "driver/sources/hardware/reader.h"

namespace accelstat {

// The shortest time between two readings of a real device, however often users ask.
Clock::duration LeastHardwareInterval(const DeviceOptions& options);

// Looks for real devices at the start, and for new ones from then on.
class Lookout {
 public:
  using OnFound = std::function<void(std::unique_ptr<Source>)>;

  Lookout(Loop& loop, DeviceOptions options, OnFound on_found)
      : loop_(loop),
        options_(std::move(options)),
        on_found_(std::move(on_found)),
        timer_(loop),
        bell_(loop) {}
  ~Lookout();

  // A kind that it has already is passed over.
  void AddKind(std::string_view name, std::unique_ptr<DeviceFinder> finder, const HostRoots& host);

  // Gives the `saved` devices of its kinds, whether they are there or not, so that they keep their
  // order. Then it gives the others that it finds, and calls `done`.
  void Start(std::vector<DeviceInfo> saved, std::function<void()> done);
  void KeepLooking();
  void Stop() { stopped_ = true; }

  // "KIND: where it looked", for each kind that finds no device.
  std::vector<std::string> FruitlessSearches() const;

 private:
  struct Kind {
    std::string name;
    std::shared_ptr<DeviceFinder> finder;
    HostRoots host;
    std::unique_ptr<BlockingThread> thread;
    Search latest;
    bool answered = false, hung = false;
    // An earlier daemon has read devices of this kind. So one that is new to the state, as after a
    // change of its PCI address, has no usage from before accounting began.
    bool was_accounted = false;
  };

  void Look(Kind& kind);
  void StartIfAllHaveAnswered();
  void Give(Kind& kind, DeviceInfo info, bool at_start);

  Loop& loop_;
  const DeviceOptions options_;
  OnFound on_found_;
  std::deque<Kind> kinds_;
  std::set<std::string> given_;
  std::vector<DeviceInfo> saved_;
  std::function<void()> on_started_;  // Empty once it has been called.
  Timer timer_;
  Bell bell_;
  bool stopped_ = false;
};

}  // namespace accelstat
