#include "daemon/store/totals.h"

#include "driver/files/attributes.h"
#include "driver/ledger/saved_totals.h"
#include "driver/report/messages.h"

namespace accelstat {
namespace {

Effect EffectOf(const FirmwareMetrics& firmware, const Ledger& ledger) {
  if (!firmware.charges.empty()) return Effect::kUsage;
  bool changes = !firmware.announcements.empty() || !firmware.rejections.empty() ||
                 firmware.version > ledger.metrics_version();
  for (const Reading& reading : firmware.readings) {
    const size_t metric = reading.metric.index;
    if (ledger.Refusal(reading)) {
      changes = true;
    } else if (kMetrics[metric].kind == MetricKind::kCounter) {
      if (reading.value > 0) return Effect::kUsage;
    } else if (kMetrics[metric].kind == MetricKind::kWatermark) {
      changes |= reading.value > ledger.Value(Since::kClear, metric, reading.cluster);
    }
  }
  for (const auto& [thread, bytes] : firmware.stacks) {
    changes |= bytes > ledger.StackBytes(Since::kClear, thread);
  }
  return changes ? Effect::kDetail : Effect::kNone;
}

}  // namespace

Totals Totals::Of(Ledger ledger, const SeriesLimits& limits) {
  UidSeries uid_series(limits.uids, ledger);
  JobSeries job_series(limits.jobs, ledger);
  return {std::move(ledger), std::move(uid_series), std::move(job_series),
          JobSeries(limits.uids, accel::v1::SavedSeries())};
}

absl::StatusOr<Totals> Totals::Restore(const accel::state::Totals& saved, const Chip& chip,
                                       const SeriesLimits& limits) {
  Ledger ledger(chip);
  ACCEL_TRY(RestoreTotals(saved.ledger(), ledger));
  std::vector<UidTime> times;
  for (int i = 0; i < std::min(saved.series_uids_size(), saved.series_time_us_size()); ++i) {
    times.push_back({saved.series_uids(i), saved.series_time_us(i)});
  }
  // The journal was counted under the old limit of uid series, so the caller sets the new one.
  UidSeries uid_series(saved.series_limit(), std::move(times), ledger.total_time_us());
  JobSeries job_series = saved.ledger().has_job_series()
                             ? JobSeries(limits.jobs, saved.ledger().job_series())
                             : JobSeries(limits.jobs, ledger);
  return Totals{std::move(ledger), std::move(uid_series), std::move(job_series),
                JobSeries(limits.uids, saved.ledger().holder_series())};
}

accel::state::Totals Totals::Save() const {
  accel::state::Totals saved;
  *saved.mutable_ledger() = SaveTotals(ledger, true);
  *saved.mutable_ledger()->mutable_job_series() = job_series.Save();
  *saved.mutable_ledger()->mutable_holder_series() = holder_series.Save();
  for (const auto& [uid, time_us] : uid_series.series()) {
    saved.add_series_uids(uid);
    saved.add_series_time_us(time_us);
  }
  saved.set_series_limit(uid_series.limit());
  return saved;
}

void Totals::Redo(const accel::state::Change& change, const Chip& chip) {
  if (change.has_cleared_file()) {
    for (const Attribute& file : UsageAttributes(ledger)) {
      if (file.path == change.cleared_file() && file.clear) file.clear();
    }
    return;
  }
  // Until its first report, a device's chip is only a guess.
  if (ledger.empty()) ledger = Ledger(chip);
  Report report;
  RestoreReport(change.report(), report);
  report.AddJoblessTime(chip.clusters);
  ledger.Add(report);
  uid_series.OnReport(report);
  job_series.Add(report, change.unix_s());
  holder_series.AddHolders(report, change.unix_s());
}

Effect EffectOf(const Report& report, const Ledger& ledger) {
  const auto has_time = [](const Usage& usage) {
    return usage.amount.time_us > 0 || usage.amount.held_us > 0;
  };
  if (std::ranges::any_of(report.usage, has_time)) return Effect::kUsage;
  const bool changes = !report.usage.empty() || report.state || report.stated || report.gap;
  return std::max(changes ? Effect::kDetail : Effect::kNone,
                  report.firmware ? EffectOf(*report.firmware, ledger) : Effect::kNone);
}

}  // namespace accelstat
