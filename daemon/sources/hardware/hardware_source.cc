#include "daemon/sources/hardware/hardware_source.h"

#include <spdlog/spdlog.h>

namespace accelstat {

HardwareSource::HardwareSource(Loop& loop, DeviceInfo info, std::unique_ptr<DeviceReader> reader,
                               Reporter::Options options, Clock::duration patience, Bell& bell)
    : info_(std::move(info)),
      reader_(std::move(reader)),
      options_(std::move(options)),
      thread_(loop, patience, [this] { OnHang(); }),
      subscription_(bell.Subscribe([this] { OnBell(); })) {}

HardwareSource::~HardwareSource() {
  if (hung_) thread_.Abandon();
}

LinkState HardwareSource::state() const {
  if (hung_) return {LinkState::kDown, FirmwareStatus::kUnresponsive};
  return {reporter_ ? LinkState::kUp : LinkState::kComingUp};
}

// A device that hangs from the start is served as stale, like one that hangs later.
void HardwareSource::Start(OnDone ready) {
  reporter_ = std::make_shared<Reporter>(std::move(reader_), options_, listener().saved());
  listener().Settle([ready = std::move(ready)](const absl::Status&) { ready(absl::OkStatus()); });
}

void HardwareSource::Sample() {
  wanted_ = true;
  Poll();
}

void HardwareSource::OnBell() {
  bell_rang_ = true;
  Poll();
}

void HardwareSource::Poll() {
  if (!reporter_ || stopped_ || !thread_.idle()) return;
  const Clock::time_point now = Clock::now();
  if (wanted_ && now >= next_read_at_) return Read();
  const bool glances = wants_glance_ || bell_rang_;
  if (glances && now >= next_glance_at_) return Glance();
  if (wanted_) listener().WakeAt(next_read_at_);
  if (glances) listener().WakeAt(next_glance_at_);
}

void HardwareSource::Read() {
  wanted_ = false;
  next_read_at_ = Clock::now() + info_.least_interval;
  const auto report = std::make_shared<Report>();
  Run([report](Reporter& reporter) { *report = reporter.Next(); },
      [this, report] {
        if (std::exchange(hung_, false)) spdlog::info("{} answers again", info_.id);
        listener().OnReport(std::move(*report));
      });
}

void HardwareSource::Glance() {
  next_glance_at_ = Clock::now() + kGlanceInterval;
  Run([opened = std::exchange(bell_rang_, false)](
          Reporter& reporter) { reporter.reader().Glance(opened); },
      // Only a report ends a hang.
      [this] { wanted_ |= hung_; });
}

void HardwareSource::Run(std::function<void(Reporter&)> step, std::function<void()> then) {
  const auto wants_glance = std::make_shared<bool>();
  const auto job = [reporter = reporter_, step = std::move(step), wants_glance] {
    step(*reporter);
    *wants_glance = reporter->reader().WantsGlance();
    return absl::OkStatus();
  };
  thread_.Run(job, [this, then = std::move(then), wants_glance](const absl::Status&) {
    wants_glance_ = *wants_glance;
    then();
    Poll();
  });
}

void HardwareSource::OnHang() {
  hung_ = true;
  spdlog::warn("{}: a read of its driver hangs; its figures are stale until that ends", info_.id);
  listener().Count(&Incidents::timeouts);
  listener().OnDown(absl::DeadlineExceededError("its driver does not answer"));
}

}  // namespace accelstat
