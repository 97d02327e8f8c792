#include "driver/sources/hardware/reader.h"

#include <google/protobuf/util/message_differencer.h>

namespace accelstat {

Report Reporter::Next() {
  const SourceState before = state_;
  // An id that cannot be read is 0, and must not pass for a reboot: all would be charged again.
  const uint64_t boot = options_.host.procfs.BootId();
  const bool rebooted = boot != 0 && before.boot_id() != 0 && before.boot_id() != boot;
  // After a reboot all counters have started again, and ids mean other clients.
  if (rebooted || !before.has_boot_id()) state_.Clear();
  if (rebooted) state_.set_boot_id(boot);
  if (before.has_idle_power_uw()) state_.set_idle_power_uw(before.idle_power_uw());
  rebooted_ |= rebooted;

  Report report = reader_->Read(state_, !before.has_boot_id() && options_.at_start);
  Condition& condition = report.condition;
  if (!report.holds) report.holds.emplace();
  if (before.has_boot_id() || !condition.absent) {
    state_.set_boot_id(boot != 0 ? boot : before.boot_id());
  }
  if (condition.absent) condition.bases = bases_;
  bases_ = condition.bases;
  // A reading of power says nothing of a time in which the device was away or asleep.
  if ((condition.absent || condition.suspended) && state_.has_meter()) {
    state_.mutable_meter()->clear_power_uw();
  }
  const Moment now = options_.host.now();
  condition.simulated_ns = now.awake_ns;
  if (!condition.failed) Date(now, report);

  // Time from before a meter's first reading has no energy, which is not the same as 0.
  const bool metered = report.meter && report.meter->seen != Evidence::kNothing;
  if (!metered && !report.usage.empty() && report.meter.value_or(MeterSpan()).energy_uj == 0) {
    condition.bases.energy = Basis::kUnknown;
  }
  idle_.Learn(report, state_);
  if (!google::protobuf::util::MessageDifferencer::Equals(before, state_)) report.state = state_;
  return report;
}

void Reporter::Date(const Moment& now, Report& report) {
  // The length is not the wall clock's, which may have been set meanwhile.
  const uint64_t length_ns = now.awake_ns - read_at_ns_.value_or(0);
  report.covers = {now.unix_us - static_cast<int64_t>(length_ns / 1000), now.unix_us};
  const bool resumes = !std::exchange(read_at_ns_, now.awake_ns);
  if (resumes && !saved_until_us_) return;

  const int64_t from_us = resumes ? saved_until_us_.value_or(0) : report.covers.start_us;
  const auto unseen =
      std::chrono::microseconds(std::abs(now.unix_us - from_us)) - reader_->KeepsUsageFor();
  // A sleeping device is read at twice the interval, and a busy machine may be late.
  const bool long_pause = unseen > 2 * options_.poll_interval + std::chrono::seconds(5);
  const bool gap = resumes ? rebooted_ || unseen.count() > 0 : long_pause;
  if (gap && !report.gap) report.gap = {resumes ? gap::kDown : gap::kStalled, false};
  if (!long_pause || !report.meter) return;
  // Two readings of power say nothing of a long time between them.
  if (report.condition.bases.energy == Basis::kEstimated) report.meter.emplace();
  report.meter->seen = Evidence::kNothing;
}

Report AbsentReport(std::string why) {
  return {.condition = {.absent = true, .notes = {std::move(why)}}};
}

}  // namespace accelstat
