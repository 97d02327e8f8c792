#include "daemon/sources/hardware/hardware_source.h"

#include <spdlog/spdlog.h>

namespace accelstat {

HardwareSource::HardwareSource(Loop& loop, DeviceInfo info, std::unique_ptr<DeviceReader> reader,
                               Reporter::Options options, Clock::duration patience)
    : info_(std::move(info)),
      reader_(std::move(reader)),
      options_(std::move(options)),
      thread_(loop, patience, [this] { OnHang(); }) {}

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

void HardwareSource::Poll() {
  if (!wanted_ || stopped_ || !thread_.idle()) return;
  if (Clock::now() < next_read_at_) return listener().WakeAt(next_read_at_);
  wanted_ = false;
  next_read_at_ = Clock::now() + info_.least_interval;
  const auto report = std::make_shared<Report>();
  const auto read = [reporter = reporter_, report] {
    *report = reporter->Next();
    return absl::OkStatus();
  };
  thread_.Run(read, [this, report](const absl::Status&) {
    if (std::exchange(hung_, false)) spdlog::info("{} answers again", info_.id);
    listener().OnReport(std::move(*report));
  });
}

void HardwareSource::OnHang() {
  hung_ = true;
  spdlog::warn("{}: a read of its driver hangs; its figures are stale until that ends", info_.id);
  listener().Count(&Incidents::timeouts);
  listener().OnDown(absl::DeadlineExceededError("its driver does not answer"));
}

}  // namespace accelstat
