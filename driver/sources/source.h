// Where a device's usage comes from. docs/internals/adding-a-source.md shows how to write one.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "driver/report/device_info.h"
#include "proto/abi/firmware_status.h"
#include "proto/base/time.h"

namespace accelstat {

struct Runtime;
class StatedUses;

using OnDone = std::function<void(const absl::Status&)>;

// Whether a source can be asked just now.
struct LinkState {
  enum Link : uint8_t { kDown, kComingUp, kUp } link = kUp;
  std::optional<FirmwareStatus> trouble;          // From a lost link until the next whole report.
  std::optional<Clock::time_point> silent_since;  // While a question to the device is open.
};

// The device, as its source sees it.
class SourceListener {
 public:
  virtual ~SourceListener() = default;

  virtual void OnReport(Report report) = 0;
  // The source has learnt more about the device. It must not go on if this fails.
  virtual absl::Status OnInfo(const DeviceInfo& info) = 0;
  virtual void OnUp() = 0;
  // The open sample, if there is one, will not be answered.
  virtual void OnDown(const absl::Status& why) = 0;
  virtual void Count(uint64_t Incidents::*incident) = 0;

  // Has Source::Poll called no later than this. Each Poll must ask again for what it still needs.
  virtual void WakeAt(Clock::time_point when) = 0;
  // Calls `done` once the totals include all usage up to now, or with the reason why they cannot.
  virtual void Settle(OnDone done) = 0;
  // Of the last report in the totals, which may be from before a restart of the daemon.
  virtual const Position& position() const = 0;
  // What an earlier daemon saved, for a source to start from.
  virtual const SavedProgress& saved() const = 0;
};

// The clock of a simulation or a recording. Both calls end once the totals include the time passed.
class TimeControl {
 public:
  virtual ~TimeControl() = default;
  virtual void Advance(uint64_t time_ns, OnDone done) = 0;
  // The wait may be forgotten if `owner` goes first.
  virtual void WaitForEnd(std::weak_ptr<void> owner, OnDone done) = 0;
};

class FaultControl {
 public:
  virtual ~FaultControl() = default;
  virtual void Inject(const accel::v1::InjectRequest& request, OnDone done) = 0;
};

// Every call is made on the loop, and none may block. Only `info` and `Sample` have to be written.
class Source {
 public:
  virtual ~Source() = default;

  // Done by the Device, before any call but `info` and the three at the end.
  void set_listener(SourceListener& listener) { listener_ = &listener; }

  virtual DeviceInfo info() const = 0;
  virtual LinkState state() const { return {}; }

  // Calls `ready` once the device can be served, or has failed to start.
  virtual void Start(OnDone ready) { listener().Settle(std::move(ready)); }
  virtual void Stop() {}

  // Asks for a report, or for its next part. The answer is one call of OnReport, now or later.
  virtual void Sample() = 0;
  // The totals, and the journal if there is one, have the report at this position.
  virtual void Acknowledge(const Position&) {}
  // Does the work that has come due; see WakeAt.
  virtual void Poll() {}

  // What only some sources have. Device::Require refuses a call that needs a null one.
  virtual Runtime* runtime() { return nullptr; }
  virtual TimeControl* time() { return nullptr; }
  virtual StatedUses* uses() { return nullptr; }
  virtual FaultControl* faults() { return nullptr; }

 protected:
  SourceListener& listener() const { return *listener_; }

 private:
  SourceListener* listener_ = nullptr;
};

}  // namespace accelstat
