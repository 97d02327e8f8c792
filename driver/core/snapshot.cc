#include "driver/core/snapshot.h"

namespace accelstat {
namespace {

void DescribeChip(const Ledger& ledger, accel::v1::Device& out) {
  out.set_chip(ledger.chip().name);
  out.set_clusters(ledger.chip().clusters);
  out.set_metrics_version(ledger.metrics_version());
}

}  // namespace

void DescribeDevice(const Device& device, accel::v1::Device& out) {
  DescribeChip(device.ledger(), out);
  out.set_index(device.index());
  out.set_firmware_version(device.info().version);
  const Health health = device.health();
  accel::v1::Health& message = *out.mutable_health();
  message.set_status(std::string(StatusName(health.status)));
  message.set_stale(health.stale);
  message.set_sample_age_ms(health.sample_age_ms);
  message.set_simulated_time_ns(device.condition().simulated_ns);
  message.set_lag_ns(device.condition().lag_ns);
  message.set_frequency_khz(device.condition().frequency_khz);
  message.set_crash_count(device.incidents().crashes);
  message.set_watchdog_timeout_count(device.incidents().timeouts);
  message.set_buffers_received(device.position().number);
  message.set_gap_count(device.incidents().gaps);
  message.set_time_held(device.condition().time_held);
  if (const std::optional<Sensors>& sensors = device.sensors()) {
    out.mutable_sensors()->set_temperature_millicelsius(sensors->temperature_mc);
    out.mutable_sensors()->set_power_microwatts(sensors->power_uw);
    out.mutable_sensors()->set_energy_microjoules(sensors->energy_uj);
  }
}

void FillTotals(const Ledger& ledger, accel::v1::Snapshot& out) {
  DescribeChip(ledger, *out.mutable_device());
  for (uint32_t cluster = 0; cluster < ledger.shown_clusters(); ++cluster) out.add_clusters();
  for (size_t metric = 0; metric < kMetricCount; ++metric) {
    if (!ledger.Shows(metric)) continue;
    const std::string name(kMetrics[metric].name);
    (*out.mutable_metrics())[name] = ledger.DeviceTotal(metric);
    if (!kMetrics[metric].Has(kPerCluster)) continue;
    uint32_t cluster = 0;
    for (accel::v1::Cluster& message : *out.mutable_clusters()) {
      (*message.mutable_metrics())[name] = ledger.Value(Since::kStart, metric, cluster++);
    }
  }
  for (const uint32_t khz : ledger.FrequenciesKhz()) out.add_frequencies_khz(khz);
  for (uint32_t thread = 0; thread < kThreadCount; ++thread) {
    const uint32_t bytes = ledger.StackBytes(Since::kStart, thread);
    if (bytes == 0) continue;
    accel::v1::ThreadStack& message = *out.add_threads();
    message.set_id(thread);
    message.set_name(std::string(kThreadNames[thread]));
    message.set_max_stack_bytes(bytes);
  }
  for (size_t reason = 0; reason < kRejectionCount; ++reason) {
    if (ledger.rejected(reason) == 0) continue;
    (*out.mutable_rejected())[std::string(kRejectionNames[reason])] = ledger.rejected(reason);
  }
  out.set_evicted_uids(ledger.evicted_uids());
}

accel::v1::Snapshot WholeSnapshot(const Ledger& ledger) {
  accel::v1::Snapshot snapshot;
  FillTotals(ledger, snapshot);
  const std::shared_ptr<const UidRows> rows = ledger.Rows(Since::kStart);
  AppendUids(*rows, 0, rows->uids.size(), snapshot);
  return snapshot;
}

void AppendUids(const UidRows& rows, size_t begin, size_t end, accel::v1::Snapshot& out) {
  for (size_t i = begin; i < end; ++i) {
    accel::v1::UidUsage& message = *out.add_uids();
    message.set_uid(rows.uids[i]);
    message.mutable_time_us()->Add(rows.row(i).begin(), rows.row(i).end());
  }
}

}  // namespace accelstat
