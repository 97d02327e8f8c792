#include "driver/sources/replay/replay_source.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "driver/report/messages.h"

namespace accelstat {
namespace {

constexpr uint64_t kShortestLapNs = 10'000'000;  // A tiny recording must not keep a core busy.
constexpr auto kPlayTurn = std::chrono::milliseconds(1);  // Then readers get theirs.
constexpr double kLongestSleepNs = 3600e9;

}  // namespace

ReplaySource::ReplaySource(const DeviceOptions& options, std::shared_ptr<const Tape> tape,
                           std::optional<Pace> pace, std::optional<DeviceInfo> recorded,
                           Condition condition)
    : info_(std::move(recorded).value_or(
          DeviceInfo{.chip = options.chip, .coverage = Coverage::Of(*options.chip)})),
      tape_(std::move(tape)),
      timed_(pace.has_value()),
      pace_(pace.value_or(Pace())),
      intake_(options.index),
      condition_(std::move(condition)) {
  info_.kind = "replayed";
  info_.always_current = true;
  info_.advice = "it is a replay and has no firmware; start acceld without --replay";
  if (!options.chip->real) runtime_.emplace(options, nullptr);
}

void ReplaySource::MoveTo(size_t position) {
  next_.reset();
  if (position == tape_->end()) return;
  absl::StatusOr<Tape::Cue> cue = tape_->At(position);
  if (!cue.ok()) return spdlog::error("the replay ends early: {}", Message(cue.status()));
  next_ = *std::move(cue);
}

void ReplaySource::Start(OnDone ready) {
  MoveTo(0);
  started_ = Clock::now();
  if (condition_.bases.time != Basis::kUnknown || info_.chip->real) Sample();
  Poll();
  ready(absl::OkStatus());
}

uint64_t ReplaySource::DueNs() const {
  if (std::isinf(pace_.speed)) return kMaxRecordedNs;
  const double run_ns = static_cast<double>(ToNs(Clock::now() - started_)) * pace_.speed;
  const auto run = static_cast<uint64_t>(std::min(run_ns, static_cast<double>(kMaxRecordedNs)));
  return std::min(advanced_ns_ + run, kMaxRecordedNs);
}

uint64_t ReplaySource::NextCueNs() const {
  if (!next_) return kNoCue;
  const uint64_t time_ns = lap_start_ns_ + next_->time_ns;
  return time_ns > kMaxRecordedNs ? kNoCue : time_ns;
}

void ReplaySource::Advance(uint64_t time_ns, OnDone done) {
  if (!timed_) {
    return done(absl::FailedPreconditionError(
        "this replay was counted at once and has no time to step; start acceld with --speed 0"));
  }
  if (time_ns > kMaxRecordedNs - advanced_ns_) {
    return done(absl::OutOfRangeError("recorded time cannot pass 146 years"));
  }
  // At full speed the tape has no clock but its own position.
  const uint64_t from = std::isinf(pace_.speed) ? std::min(NextCueNs(), kMaxRecordedNs) : DueNs();
  advanced_ns_ += time_ns;
  advances_.emplace(from + time_ns, std::move(done));
  Poll();
}

void ReplaySource::WaitForEnd(std::weak_ptr<void> owner, OnDone done) {
  if (pace_.repeat) {
    return done(absl::FailedPreconditionError("a replay with --loop never ends; use advance"));
  }
  if (NextCueNs() == kNoCue) return done(absl::OkStatus());
  std::erase_if(end_waiters_, [](const auto& waiter) { return waiter.first.expired(); });
  end_waiters_.emplace_back(std::move(owner), std::move(done));
}

void ReplaySource::Poll() {
  const uint64_t due_ns = DueNs();
  const Clock::time_point turn_ends = Clock::now() + kPlayTurn;
  while (NextCueNs() <= due_ns) {
    PlayCue();
    if (Clock::now() >= turn_ends) break;
  }
  while (!advances_.empty() && advances_.begin()->first < NextCueNs()) {
    advances_.extract(advances_.begin()).mapped()(absl::OkStatus());
  }
  if (NextCueNs() != kNoCue) return Schedule();
  for (const auto& waiter : std::exchange(end_waiters_, {})) waiter.second(absl::OkStatus());
}

void ReplaySource::PlayCue() {
  const Tape::Cue& cue = *next_;
  condition_.simulated_ns = NextCueNs();
  if (cue.type == ChunkType::kBuffer) buffers_.emplace_back(cue.payload.begin(), cue.payload.end());
  if (cue.type == ChunkType::kReset) ++boot_id_;
  if (cue.ends_report || cue.type != ChunkType::kBuffer || cue.end == tape_->end() ||
      buffers_.size() == kMaxRecordedBuffersInReport) {
    // Played usage happens when it is played.
    Report report{
        .position = {boot_id_}, .covers = {.start_us = UnixUs()}, .condition = condition_};
    if (!buffers_.empty()) {
      report.firmware = {.buffers = std::exchange(buffers_, {})};
      intake_.Decode(*report.firmware);
    }
    accel::v1::SavedReport saved;
    if (cue.type == ChunkType::kReport && saved.ParseFromString(cue.payload)) {
      RestoreReport(saved, report);
      condition_ = report.condition;
    }
    listener().OnReport(std::move(report));
  }
  if (cue.end < tape_->end() || !pace_.repeat) return MoveTo(cue.end);
  MoveTo(0);
  lap_start_ns_ += std::max(tape_->length_ns(), kShortestLapNs);
}

void ReplaySource::Schedule() {
  const uint64_t due_ns = DueNs();
  double sleep_ns = 0;
  if (NextCueNs() > due_ns) {
    if (pace_.speed == 0) return;
    sleep_ns = std::min(static_cast<double>(NextCueNs() - due_ns) / pace_.speed, kLongestSleepNs);
  }
  listener().WakeAt(Clock::now() + std::chrono::nanoseconds(std::llround(std::ceil(sleep_ns))));
}

}  // namespace accelstat
