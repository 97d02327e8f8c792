#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "driver/device/attribute.h"
#include "driver/runtime/options.h"
#include "driver/sources/source.h"

namespace accelstat {

struct Health {
  FirmwareStatus status = FirmwareStatus::kOk;
  bool stale = false;  // The source has not answered in time, so these are the last totals known.
  uint64_t sample_age_ms = 0;
};

// Decides when a source is asked, and holds readers back until the totals are fresh enough for
// them. At most one sample is open at a time, and all who wait share it.
class Sampler {
 public:
  // How long a reader waits for the source. It leaves time for the rest of a read within 100 ms.
  static constexpr auto kPatience = std::chrono::milliseconds(70);

  // All three must outlive it. `timer` is asked to wake it, which must end in a call of Poll.
  Sampler(const DeviceOptions& options, Source& source, SourceListener& timer)
      : options_(options),
        source_(source),
        timer_(timer),
        always_current_(source.info().always_current),
        may_be_slow_(source.info().may_be_slow),
        least_interval_(source.info().least_interval) {}

  // Whether an answer may be given now: the totals are fresh enough, or waiting is pointless.
  bool CanAnswer(Freshness freshness) const;
  // Calls `done` once the totals are that fresh, or with the reason why they are not.
  void Refresh(Freshness freshness, OnDone done);
  // Runs `action` once every reader of the present sample has been answered.
  void AfterReaders(const std::function<void()>& action);

  Health health() const;
  Clock::time_point sampled_at() const { return always_current_ ? Clock::now() : sampled_at_; }
  Clock::duration max_age() const { return std::max(options_.max_age, least_interval_); }

  // The rest is for the Device.
  // While it is set, the source is polled as often as it allows.
  void set_hurried(bool hurried) { hurried_ = hurried; }
  void Sample();
  void Poll();
  // The totals have the answer. `before_readers` runs when the health is up to date.
  void OnSample(const Condition& condition, const std::function<void()>& before_readers);
  void OnDown(const absl::Status& why);

 private:
  struct Waiter {
    Clock::time_point not_before;  // The oldest sample that will do.
    Clock::time_point deadline;
    OnDone done;
  };

  void Release(const std::function<bool(const Waiter&)>& which, const absl::Status& status);
  void ScheduleWake();
  Clock::time_point OldestAllowed(Freshness freshness, Clock::time_point now) const;
  Clock::time_point NextPoll() const;
  bool Overdue(Clock::time_point now) const;

  const DeviceOptions& options_;
  Source& source_;
  SourceListener& timer_;
  bool always_current_;
  bool may_be_slow_;
  Clock::duration least_interval_;
  // Stamp a sample at the time of the request, so its age is never understated.
  std::optional<Clock::time_point> sampling_since_;
  Clock::time_point sampled_at_;
  FirmwareStatus reported_ = FirmwareStatus::kOk;
  bool hurried_ = false;
  bool reader_gave_up_ = false;  // Since the last sample.
  std::vector<Waiter> waiters_;
  std::vector<std::function<void()>>* after_readers_ = nullptr;  // While readers are answered.
};

// The error for a call that needs the source while it is away.
absl::Status SourceIsAway(uint32_t device, FirmwareStatus status);

}  // namespace accelstat
