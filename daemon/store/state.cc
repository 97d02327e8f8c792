#include "daemon/store/state.h"

#include "driver/files/attributes.h"
#include "driver/report/buffer_codec.h"
#include "driver/report/messages.h"
#include "proto/base/byte_window.h"

namespace accelstat {
namespace {

// Each is after its length. Version 1 stored only simulated devices.
absl::StatusOr<Report> UnpackBuffers(Bytes data) {
  Report report{.condition = {.bases = {.time = Basis::kSimulated}}};
  while (!data.empty()) {
    if (data.size() < 4 || Load<uint32_t>(data.data()) > data.size() - 4) {
      return absl::DataLossError("a buffer is cut short");
    }
    const Bytes buffer = data.subspan(4, Load<uint32_t>(data.data()));
    DecodeBuffer(buffer, report);
    data = data.subspan(4 + buffer.size());
  }
  return report;
}

absl::StatusOr<Report> UnpackReport(const Entry& entry) {
  if (entry.kind < Entry::kReport) return UnpackBuffers(AsBytes(entry.data));
  accel::v1::SavedReport saved;
  if (!saved.ParseFromString(entry.data)) return absl::DataLossError("the report cannot be read");
  Report report;
  RestoreReport(saved, report);
  return report;
}

absl::Status RedoReport(const Entry& entry, DeviceState& device, History& history) {
  ACCEL_ASSIGN(Report report, UnpackReport(entry));
  // Until its first report, a device's chip is only a guess.
  if (device.ledger.empty()) device.ledger = Ledger(*entry.chip);
  device.ledger.Add(report);
  history.Add(entry.slot, entry.unix_s, report);
  device.series.OnReport(report);
  device.job_series.Add(report, entry.unix_s);
  device.position = entry.position;
  device.position.idle = entry.data.empty();
  return absl::OkStatus();
}

}  // namespace

DeviceState DeviceState::Of(Ledger ledger, const StateLimits& limits) {
  UidSeries series(limits.uid_series, ledger);
  JobSeries job_series(limits.job_series, ledger);
  return {std::move(ledger), {}, {}, std::move(series), std::move(job_series)};
}

std::vector<uint32_t> State::ServedSlots() const {
  std::multimap<uint32_t, uint32_t> by_index;
  for (const auto& [slot, device] : devices) {
    // Version 1 does not say, nor does the journal of a device that no checkpoint has had yet.
    if (device.about.source().empty()) by_index.emplace(slot, slot);
    if (device.about.served()) by_index.emplace(device.about.index(), slot);
  }
  std::vector<uint32_t> slots;
  for (const auto& [index, slot] : by_index) slots.push_back(slot);
  return slots;
}

std::string PackIncidents(const Incidents& incidents) {
  std::string data;
  for (const uint64_t count : {incidents.crashes, incidents.timeouts, incidents.gaps}) {
    data.append(RawBytesOf(count));
  }
  return data;
}

absl::Status Redo(const Entry& entry, DeviceState& device, History& history) {
  const Bytes data = AsBytes(entry.data);
  switch (entry.kind) {
    case Entry::kBuffersAfterGap:
    case Entry::kReportAfterGap:
      ++device.incidents.gaps;
      [[fallthrough]];
    case Entry::kBuffers:
    case Entry::kReport:
      return RedoReport(entry, device, history);
    case Entry::kClear:
      for (const Attribute& file : UsageAttributes(device.ledger)) {
        if (file.path == entry.data && file.clear) file.clear();
      }
      return absl::OkStatus();
    case Entry::kIncidents:
      if (data.size() != 24) return absl::DataLossError("the counts are not 24 bytes");
      device.incidents = {Load<uint64_t>(&data[0]), Load<uint64_t>(&data[8]),
                          Load<uint64_t>(&data[16])};
      return absl::OkStatus();
  }
  return absl::DataLossError("unknown kind of entry");
}

Effect EffectOf(const Report& report, const Ledger& totals) {
  if (!report.charges.empty()) return Effect::kUsage;
  bool changes = !report.shares.empty() || !report.baselines.empty() || report.follows_gap ||
                 !report.announcements.empty() || !report.rejections.empty() ||
                 report.metrics_version > totals.metrics_version();
  for (const Reading& reading : report.readings) {
    const size_t metric = reading.metric.index;
    if (totals.Refusal(reading)) {
      changes = true;
    } else if (kMetrics[metric].kind == MetricKind::kCounter) {
      if (reading.value > 0) return Effect::kUsage;
    } else if (kMetrics[metric].kind == MetricKind::kWatermark) {
      changes |= reading.value > totals.Value(Since::kClear, metric, reading.cluster);
    }
  }
  for (const auto& [thread, bytes] : report.stacks) {
    changes |= bytes > totals.StackBytes(Since::kClear, thread);
  }
  return changes ? Effect::kDetail : Effect::kNone;
}

}  // namespace accelstat
