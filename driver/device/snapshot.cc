#include "driver/device/snapshot.h"

#include "driver/report/messages.h"

namespace accelstat {
namespace {

void DescribeChip(const Ledger& ledger, accel::v1::Device& out) {
  out.set_chip(ledger.chip().name);
  out.set_clusters(ledger.chip().clusters);
  out.set_is_hardware_like(ledger.chip().real);
  out.set_metrics_version(ledger.metrics_version());
}

void DescribeSensors(const Device& device, accel::v1::Device& out) {
  const Condition& now = device.condition();
  if (now.temperature_mc) out.mutable_sensors()->set_temperature_millicelsius(*now.temperature_mc);
  if (now.power_uw) out.mutable_sensors()->set_power_microwatts(*now.power_uw);
  if (device.metered()) out.mutable_sensors()->set_energy_microjoules(device.ledger().energy_uj());
}

void DescribeProcess(const ProcessUse& use, bool with_time, accel::v1::ProcessUsage& out) {
  out.set_pid(use.process->pid);
  out.set_uid(use.process->account.uid);
  out.set_command(use.process->command);
  out.set_job(use.process->account.job);
  if (with_time) out.set_time_us(use.time_us);
  if (use.memory_bytes) out.set_memory_bytes(*use.memory_bytes);
  for (const EngineTime& engine : use.engines) FillEngine(engine, *out.add_engines());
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
  out.set_id(device.info().id);
  if (!device.condition().pci_address.empty()) out.set_pci_address(device.condition().pci_address);
  if (const auto index = device.condition().nvml_index) out.set_nvml_index(*index);
  out.set_source(device.info().kind);
  FillBases(device.condition().bases, *out.mutable_bases());
  DescribeSensors(device, out);
  for (const std::string& note : device.condition().notes) out.add_notes(note);
  for (const RegionUse& region : device.condition().memory) FillRegion(region, *out.add_memory());
}

void FillTotals(const Ledger& ledger, bool metered, accel::v1::Snapshot& out) {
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
  for (const EngineTime& engine : ledger.engines()) FillEngine(engine, *out.add_engines());
  if (metered || ledger.energy_uj() > 0) out.mutable_energy()->set_idle_uj(ledger.idle_energy_uj());
}

accel::v1::Snapshot WholeSnapshot(const Ledger& ledger, bool metered) {
  accel::v1::Snapshot snapshot;
  FillTotals(ledger, metered, snapshot);
  const std::shared_ptr<const UidRows> rows = ledger.Rows(Since::kStart);
  AppendUids(*rows, 0, rows->uids.size(), snapshot);
  AppendJobs(ledger.jobs().ShownTo({.admin = true}), snapshot);
  return snapshot;
}

void AppendUids(const UidRows& rows, size_t begin, size_t end, accel::v1::Snapshot& out) {
  for (size_t i = begin; i < end; ++i) {
    accel::v1::UidUsage& message = *out.add_uids();
    message.set_uid(rows.uids[i]);
    message.mutable_time_us()->Add(rows.row(i).begin(), rows.row(i).end());
    if (!out.has_energy() || rows.energy_uj[i] == 0) continue;
    accel::v1::UidEnergy& energy = *out.mutable_energy()->add_uids();
    energy.set_uid(rows.uids[i]);
    energy.set_energy_uj(rows.energy_uj[i]);
  }
}

void AppendJobs(std::span<const Usage> jobs, accel::v1::Snapshot& out) {
  for (const Usage& job : jobs) FillUsage(job, out.has_energy(), *out.add_jobs());
}

accel::v1::ProcessList ListProcesses(const Device& device, const Viewer& viewer) {
  accel::v1::ProcessList list;
  list.set_clock_ns(device.condition().simulated_ns);
  const bool with_time = device.condition().bases.time != Basis::kUnknown;
  std::map<uid_t, uint64_t> uid_bytes;
  for (const auto& [key, use] : device.processes().all()) {
    const auto uid = static_cast<uid_t>(use.process->account.uid);
    if (use.memory_bytes) uid_bytes[uid] += *use.memory_bytes;
    if (!viewer.MaySee({uid})) continue;
    accel::v1::ProcessUsage& process = *list.add_processes();
    DescribeProcess(use, with_time, process);
    if (with_time)
      process.set_idle_ns(list.clock_ns() - std::min(list.clock_ns(), use.idle_since_ns));
  }
  for (const auto& [uid, bytes] : uid_bytes) {
    accel::v1::MemoryHolder& holder = *list.add_uids();
    holder.set_uid(uid);
    holder.set_bytes(bytes);
  }
  return list;
}

}  // namespace accelstat
