#pragma once

#include <map>

#include "driver/runtime/runtime.h"
#include "driver/sources/buffer_intake.h"
#include "driver/sources/replay/tape.h"
#include "driver/sources/source.h"

namespace accelstat {

// Plays a tape in recorded time, from Start on. Several may share one tape. It shows a simulated
// chip's memory, which stays empty.
class ReplaySource final : public Source, public TimeControl {
 public:
  struct Pace {
    double speed = 1;  // Recorded seconds a second. With 0, only Advance moves it.
    bool repeat = false;
  };

  // Without a pace the tape must be empty: the device's starting totals have all the usage.
  // `recorded` is what a recording says of its device, and `condition` how it was at the start.
  ReplaySource(const DeviceOptions& options, std::shared_ptr<const Tape> tape,
               std::optional<Pace> pace, std::optional<DeviceInfo> recorded = {},
               Condition condition = {});

  DeviceInfo info() const override { return info_; }
  void Start(OnDone ready) override;
  void Sample() override { listener().OnReport({.position = {boot_id_}, .condition = condition_}); }
  void Poll() override;
  Runtime* runtime() override { return runtime_ ? &*runtime_ : nullptr; }
  TimeControl* time() override { return this; }

  void Advance(uint64_t time_ns, OnDone done) override;
  void WaitForEnd(std::weak_ptr<void> owner, OnDone done) override;

 private:
  static constexpr uint64_t kNoCue = UINT64_MAX;

  // How far the tape should have been played by now.
  uint64_t DueNs() const;
  uint64_t NextCueNs() const;
  void MoveTo(size_t position);
  void PlayCue();
  void Schedule();

  DeviceInfo info_;
  std::shared_ptr<const Tape> tape_;
  bool timed_;
  Pace pace_;
  std::optional<Runtime> runtime_;
  BufferIntake intake_;
  Clock::time_point started_;
  uint64_t advanced_ns_ = 0;
  uint64_t lap_start_ns_ = 0;
  Condition condition_;                        // As of the last cue played.
  std::vector<std::vector<uint8_t>> buffers_;  // Of a report that is not yet whole.
  uint64_t boot_id_ = 0;                       // Counts the recorded resets.
  std::optional<Tape::Cue> next_;
  std::multimap<uint64_t, OnDone> advances_;  // By the time that each waits for.
  std::vector<std::pair<std::weak_ptr<void>, OnDone>> end_waiters_;
};

}  // namespace accelstat
