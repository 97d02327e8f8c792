#include "driver/sources/hardware/reader.h"

#include "driver/host/kernel_files.h"

namespace accelstat {

Report Reporter::Next() {
  const Baselines before = baselines_;
  const std::optional<uint64_t> last_boot = FindBaseline(baselines_, "boot");
  // An id that cannot be read is 0, and must not pass for a reboot: all would be charged again.
  const uint64_t boot = procfs_.BootId();
  const bool rebooted = boot != 0 && last_boot.value_or(0) != 0 && last_boot != boot;
  // After a reboot all counters have started again, and ids mean other clients.
  if (rebooted) baselines_ = {{"boot", boot}};
  if (!last_boot) baselines_.clear();
  Report report = reader_->Read(baselines_, !last_boot && at_start_);
  if (last_boot || !report.condition.absent)
    baselines_["boot"] = boot != 0 ? boot : last_boot.value_or(0);
  if (report.condition.absent) {
    report.condition.bases = bases_;
    NoteMayRestart(baselines_, "meter");
  }
  bases_ = report.condition.bases;
  // Time from before a meter's first reading has no energy, which is not the same as 0.
  if (!report.meter && !report.charges.empty()) report.condition.bases.energy = Basis::kUnknown;
  report.condition.simulated_ns = BootTimeNs();
  report.baselines = BaselineChanges::Between(before, baselines_);
  return report;
}

Report AbsentReport(std::string why) {
  return {.condition = {.absent = true, .notes = {std::move(why)}}};
}

}  // namespace accelstat
