#include "driver/device/sampler.h"

#include <algorithm>

namespace accelstat {
namespace {

constexpr auto kNever = Clock::time_point::max();

}  // namespace

absl::Status SourceIsAway(uint32_t device, FirmwareStatus status) {
  return Error(absl::StatusCode::kUnavailable, "accel{} is {}; try again when it is back", device,
               StatusName(status));
}

Clock::time_point Sampler::OldestAllowed(Freshness freshness, Clock::time_point now) const {
  if (freshness == Freshness::kExact) return now;
  return now - (freshness == Freshness::kMaxAge ? max_age() : least_interval_);
}

bool Sampler::Overdue(Clock::time_point now) const {
  return sampling_since_ && now - *sampling_since_ >= kPatience;
}

bool Sampler::CanAnswer(Freshness freshness) const {
  if (always_current_ || freshness == Freshness::kAny) return true;
  const LinkState state = source_.state();
  if (freshness == Freshness::kExact) return state.link == LinkState::kDown;
  const Clock::time_point now = Clock::now();
  return state.trouble || OldestAllowed(freshness, now) <= sampled_at_ || Overdue(now);
}

void Sampler::Refresh(Freshness freshness, OnDone done) {
  if (CanAnswer(freshness)) {
    const Health now = health();
    return done(now.stale ? SourceIsAway(options_.index, now.status) : absl::OkStatus());
  }
  const Clock::time_point now = Clock::now();
  const Clock::time_point deadline = freshness == Freshness::kExact ? kNever : now + kPatience;
  waiters_.push_back({OldestAllowed(freshness, now), deadline, std::move(done)});
  if (deadline != kNever) timer_.WakeAt(deadline);
  Sample();
}

Health Sampler::health() const {
  if (always_current_) return {};
  const Clock::time_point now = Clock::now();
  const LinkState state = source_.state();
  Health health{.stale = state.trouble || reported_ == FirmwareStatus::kUnresponsive ||
                         (!may_be_slow_ && (reader_gave_up_ || Overdue(now))),
                .sample_age_ms = ToNs(now - sampled_at_) / 1'000'000};
  if (state.trouble) {
    health.status = *state.trouble;
  } else if (state.silent_since && now - *state.silent_since >= kPatience) {
    health.status = FirmwareStatus::kUnresponsive;
  } else {
    health.status = reported_;
  }
  return health;
}

void Sampler::Sample() {
  if (sampling_since_ || source_.state().link != LinkState::kUp) return;
  sampling_since_ = Clock::now();
  source_.Sample();
}

void Sampler::OnSample(const Condition& condition, const std::function<void()>& before_readers) {
  // A report that nobody asked for is as old as the last one that somebody did.
  sampled_at_ = std::exchange(sampling_since_, std::nullopt).value_or(sampled_at_);
  reported_ = condition.failed      ? FirmwareStatus::kUnresponsive
              : condition.absent    ? FirmwareStatus::kAbsent
              : condition.suspended ? FirmwareStatus::kSuspended
                                    : FirmwareStatus::kOk;
  reader_gave_up_ = false;
  before_readers();
  Release([this](const Waiter& waiter) { return waiter.not_before <= sampled_at_; },
          absl::OkStatus());
  if (!waiters_.empty()) Sample();
  ScheduleWake();
}

void Sampler::OnDown(const absl::Status& why) {
  sampling_since_.reset();
  Release([](const Waiter&) { return true; }, why);
}

void Sampler::Poll() {
  const Clock::time_point now = Clock::now();
  const auto late = [now](const Waiter& waiter) { return waiter.deadline <= now; };
  reader_gave_up_ |= std::any_of(waiters_.begin(), waiters_.end(), late);
  Release(late, absl::DeadlineExceededError("the firmware did not answer in time"));
  if (now >= NextPoll()) Sample();
  ScheduleWake();
}

Clock::time_point Sampler::NextPoll() const {
  if (always_current_ || sampling_since_ || source_.state().link != LinkState::kUp) return kNever;
  if (hurried_) return sampled_at_ + least_interval_;
  return sampled_at_ + options_.poll_interval * (reported_ == FirmwareStatus::kSuspended ? 2 : 1);
}

void Sampler::ScheduleWake() {
  Clock::time_point when = NextPoll();
  for (const Waiter& waiter : waiters_) when = std::min(when, waiter.deadline);
  if (when != kNever) timer_.WakeAt(when);
}

void Sampler::Release(const std::function<bool(const Waiter&)>& which, const absl::Status& status) {
  // The callbacks may add waiters, so take them out first.
  std::vector<OnDone> released;
  std::erase_if(waiters_, [&](Waiter& waiter) {
    if (!which(waiter)) return false;
    released.push_back(std::move(waiter.done));
    return true;
  });
  std::vector<std::function<void()>> actions;
  auto* outer = std::exchange(after_readers_, &actions);
  for (const OnDone& done : released) done(status);
  after_readers_ = outer;
  for (const std::function<void()>& action : actions) AfterReaders(action);
}

void Sampler::AfterReaders(const std::function<void()>& action) {
  if (after_readers_ != nullptr) return after_readers_->push_back(action);
  action();
}

}  // namespace accelstat
