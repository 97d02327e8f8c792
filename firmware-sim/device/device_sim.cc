#include "firmware-sim/device/device_sim.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace accelstat {

absl::StatusOr<std::unique_ptr<DeviceSim>> DeviceSim::Create(const Chip& chip, Scenario scenario,
                                                             Timeline* timeline, SimTime start,
                                                             TraceLevel level) {
  const auto& listed = chip.frequencies_khz;
  const std::optional<uint32_t> khz = scenario.device.frequency_khz;
  if (khz && std::find(listed.begin(), listed.end(), *khz) == listed.end()) {
    return Invalid("{}: frequency_khz is {}, but {} runs at {}", Printable(scenario.name), *khz,
                   chip.name, fmt::join(listed, ", "));
  }
  return std::unique_ptr<DeviceSim>(
      new DeviceSim(chip, std::move(scenario), timeline, start, level));
}

DeviceSim::DeviceSim(const Chip& chip, Scenario scenario, Timeline* timeline, SimTime start,
                     TraceLevel level)
    : scenario_(std::move(scenario)), hardware_(chip, scenario_.device, timeline, level, start) {
  engine().Run(start);
  if (start > 0) usage().Ran(Thread::kRestart, 1);
  for (size_t i = 0; i < scenario_.tenants.size(); ++i) {
    tenants_.emplace_back(hardware_.engine, scheduler_, scenario_, i, watcher_);
  }
  usage().Ran(Thread::kMain, tenants_.size());
}

void DeviceSim::WatchTenants(Arrivals::Watcher watcher) {
  watcher_ = std::move(watcher);
  for (size_t i = 0; watcher_ && i < tenants_.size(); ++i) {
    if (tenants_[i].active()) watcher_(i, true);
  }
}

bool DeviceSim::endless() const {
  return stated_.endless() || std::ranges::any_of(tenants_, &Arrivals::endless);
}

bool DeviceSim::finished() const {
  return (suspended() || scheduler_.outstanding() > 0) && !stated_.wake_pending() &&
         std::all_of(tenants_.begin(), tenants_.end(), std::mem_fn(&Arrivals::finished));
}

uint64_t DeviceSim::skipped_jobs() const {
  uint64_t skipped = 0;
  for (const Arrivals& tenant : tenants_) skipped += tenant.skipped();
  return skipped;
}

std::vector<Record> DeviceSim::TakeReport(uint32_t version, bool announce) {
  std::vector<Record> records;
  if (announce) {
    for (const uint32_t khz : chip().frequencies_khz)
      records.push_back({RecordType::kFrequency, khz});
  }
  const auto add_utilization = [&](MetricRow metric, BusyMeter& meter, uint32_t units) {
    records.push_back({RecordType::kActivity, kMetrics[metric.index].id,
                       meter.PercentOfLastSecond(engine().now(), units)});
  };
  add_utilization("device_utilization", hardware_.occupied, 1);
  add_utilization("tpu_utilization", hardware_.computing, chip().clusters);
  usage().TakeRecords(version, records);
  return records;
}

}  // namespace accelstat
