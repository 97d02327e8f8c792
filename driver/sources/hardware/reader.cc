#include "driver/sources/hardware/reader.h"

#include <google/protobuf/util/message_differencer.h>

#include "driver/host/kernel_files.h"
#include "driver/report/counters.h"

namespace accelstat {

Report Reporter::Next() {
  const SourceState before = state_;
  // An id that cannot be read is 0, and must not pass for a reboot: all would be charged again.
  const uint64_t boot = options_.procfs.BootId();
  const bool rebooted = boot != 0 && before.boot_id() != 0 && before.boot_id() != boot;
  // After a reboot all counters have started again, and ids mean other clients.
  if (rebooted || !before.has_boot_id()) state_.Clear();
  if (rebooted) state_.set_boot_id(boot);

  Report report = reader_->Read(state_, !before.has_boot_id() && options_.at_start);
  if (before.has_boot_id() || !report.condition.absent) {
    state_.set_boot_id(boot != 0 ? boot : before.boot_id());
  }
  if (report.condition.absent) {
    report.condition.bases = bases_;
    if (state_.has_meter()) NoteAway(*state_.mutable_meter()->mutable_energy_uj());
  }
  bases_ = report.condition.bases;
  // Time from before a meter's first reading has no energy, which is not the same as 0.
  if (!report.meter && !report.usage.empty()) report.condition.bases.energy = Basis::kUnknown;
  if (!google::protobuf::util::MessageDifferencer::Equals(before, state_)) report.state = state_;

  // The length comes from the boot's clock, since the wall clock may have been set meanwhile.
  const uint64_t now_ns = report.condition.simulated_ns = BootTimeNs();
  const auto length_us = static_cast<int64_t>((now_ns - std::exchange(read_at_ns_, now_ns)) / 1000);
  report.covers.end_us = UnixUs();
  report.covers.start_us = report.covers.end_us - length_us;
  if (std::optional<Gap> gap = GapBefore(rebooted); !report.gap) report.gap = std::move(gap);
  return report;
}

std::optional<Gap> Reporter::GapBefore(bool rebooted) {
  using std::chrono::seconds;
  // This clock stops while the machine is suspended, when no device works.
  const Clock::time_point now = Clock::now();
  if (const std::optional<Clock::time_point> last = std::exchange(read_at_, now)) {
    // A sleeping device is read at twice the interval, and a busy machine may be late.
    const Clock::duration late = now - *last - 2 * options_.poll_interval - seconds(5);
    if (late > reader_->KeepsUsageFor()) return Gap{gap::kStalled, false};
  } else if (saved_until_us_) {
    const std::chrono::microseconds down(std::abs(UnixUs() - *saved_until_us_));
    if (rebooted || down > reader_->KeepsUsageFor()) return Gap{gap::kDown, false};
  }
  return std::nullopt;
}

Report AbsentReport(std::string why) {
  return {.condition = {.absent = true, .notes = {std::move(why)}}};
}

}  // namespace accelstat
