#include "daemon/faces/http/metrics_page.h"

#include <algorithm>

#include "driver/runtime/memory/geometry.h"
#include "proto/base/uid.h"

namespace accelstat {
namespace {

// More than they take, so that the text is never moved. Pages that stay unused cost nothing.
constexpr size_t kHelpBytes = 12 << 10;
constexpr size_t kDeviceBytes = 12 << 10;
constexpr size_t kUidBytes = 84, kJobBytes = 5 * (96 + 80);

std::pair<std::string, Scale> FamilyOf(const Metric& metric) {
  std::string name = "accel_" + std::string(metric.name);
  const auto drop = [&name](std::string_view end) {
    if (name.ends_with(end)) name.resize(name.size() - end.size());
  };
  drop("_count");  // Prometheus keeps that for histograms.
  Scale scale = Scale::kOne;
  switch (metric.unit) {
    case Unit::kCount:
      break;
    case Unit::kCycles:
      drop("_cycle");
      name += "_cycles";
      break;
    case Unit::kMicroseconds:
      name += "_seconds";
      scale = Scale::kMicro;
      break;
    case Unit::kPercent:
      name += "_ratio";
      scale = Scale::kCenti;
      break;
  }
  if (metric.kind == MetricKind::kCounter) name += "_total";
  return {name, scale};
}

std::vector<uint64_t> ColumnSums(const UidRows& rows) {
  std::vector<uint64_t> sums(rows.frequencies_khz.size());
  for (size_t i = 0; i < rows.uids.size(); ++i) {
    std::transform(sums.begin(), sums.end(), rows.row(i).begin(), sums.begin(), std::plus());
  }
  return sums;
}

}  // namespace

MetricsPage::MetricsPage(std::span<Device* const> devices, uint32_t max_uid_series)
    : max_uid_series_(max_uid_series) {
  for (Device* device : devices) AddDevice(*device);
}

SeriesCounts MetricsPage::CountSeries() {
  SeriesCounts counts;
  for (Shown& shown : devices_) {
    if (shown.uids == nullptr) {
      shown.own_uids = std::make_shared<UidSeries>(max_uid_series_, shown.device->ledger());
      shown.device->AddTap(shown.own_uids);
      shown.uids = shown.own_uids.get();
    }
    counts.push_back({shown.uids->series().size(), shown.jobs != nullptr ? shown.jobs->begun() : 0,
                      shown.holders != nullptr ? shown.holders->begun() : 0});
  }
  return counts;
}

std::string MetricsPage::Render(bool state_failing, const SeriesCounts& introduced) {
  size_t bytes = kHelpBytes;
  for (size_t i = 0; i < devices_.size(); ++i) {
    Shown& shown = devices_[i];
    shown.health = shown.device->health();
    const Ledger& ledger = shown.device->ledger();
    if (std::exchange(shown.rows_version, ledger.rows_version()) != ledger.rows_version()) {
      shown.frequency_us = ColumnSums(*ledger.Rows(Since::kStart));
    }
    // A device that has appeared since this scraper's last visit is not in its list.
    shown.introduced = i < introduced.size() ? introduced[i] : SeriesCount();
    if (shown.jobs != nullptr) bytes += kJobBytes * shown.jobs->series().size();
    if (shown.holders != nullptr) bytes += 4 * kUidBytes * shown.holders->series().size();
    bytes += kDeviceBytes + kUidBytes * shown.uids->series().size();
  }
  Exposition out(bytes);
  AddHealth(out);
  AddIncidents(out);
  out.Family("accel_state_failing", "1 if the daemon cannot save its state");
  out.Sample(state_failing ? 1 : 0);
  AddTable(out);
  AddMemory(out);
  AddSensors(out);
  AddTimes(out);
  AddJobs(out);
  AddHolders(out);
  AddRealDevices(out);
  return out.Take();
}

void MetricsPage::AddTable(Exposition& out) const {
  for (size_t row = 0; row < kMetricCount; ++row) {
    const Metric& metric = kMetrics[row];
    const auto has_it = [&](const Shown& shown) {
      return shown.device->ledger().coverage().metrics.test(row);
    };
    if (std::none_of(devices_.begin(), devices_.end(), has_it)) continue;
    const auto [name, scale] = FamilyOf(metric);
    Each(out, name, metric.meaning, scale, [&](const Shown& shown) {
      if (!has_it(shown)) return;
      const Ledger& ledger = shown.device->ledger();
      if (!metric.Has(kPerCluster)) return out.Sample(ledger.DeviceTotal(row));
      for (uint32_t cluster = 0; cluster < ledger.chip().clusters; ++cluster) {
        out.Sample(ledger.Value(Since::kStart, row, cluster), "cluster", cluster);
      }
    });
  }
  Each(out, "accel_thread_stack_max_bytes", "Deepest stack of a firmware thread", Scale::kOne,
       [&](const Shown& shown) {
         for (uint32_t thread = 0; thread < kThreadCount; ++thread) {
           const uint32_t bytes = shown.device->ledger().StackBytes(Since::kStart, thread);
           if (bytes != 0) out.Sample(bytes, ExtraLabel("thread", kThreadNames[thread]));
         }
       });
}

void MetricsPage::AddTimes(Exposition& out) const {
  Each(out, "accel_frequency_time_seconds_total", "Compute time of all uids at a frequency",
       Scale::kMicro, [&](const Shown& shown) {
         const std::vector<uint32_t> khz = shown.device->ledger().FrequenciesKhz();
         for (size_t i = 0; i < khz.size(); ++i) {
           if (khz[i] == 0) continue;
           out.Sample(shown.frequency_us[i], "frequency_hertz", int64_t{khz[i]} * 1000);
         }
       });
  Each(out, "accel_uid_time_seconds_total",
       "Compute time of a uid; overflow has all that is in no other series", Scale::kMicro,
       [&](const Shown& shown) {
         if (!shown.HasTime()) return;
         size_t place = 0;
         for (const UidTime& series : shown.uids->series()) {
           out.Sample(place++ < shown.introduced.uids ? series.time_us : 0, "uid",
                      ShownUid(series.uid));
         }
         out.Sample(shown.uids->overflow_us(), ",uid=\"overflow\"");
       });
}

void MetricsPage::AddMemory(Exposition& out) const {
  using View = accel::v1::MemoryView;
  const auto add = [&](std::string_view name, std::string_view help,
                       uint64_t (View::*per_bank)() const) {
    Each(out, name, help, Scale::kOne, [&](const Shown& shown) {
      const Runtime* runtime = shown.device->source().runtime();
      if (runtime == nullptr) return;
      for (const PoolKind& pool : kPools) {
        const View view = runtime->memory.Figures(pool.type);
        out.Sample((view.*per_bank)() * view.num_banks(), ExtraLabel("pool", pool.folder));
      }
    });
  };
  add("accel_memory_size_bytes", "Size of a pool over all banks", &View::total_bytes_per_bank);
  add("accel_memory_allocated_bytes", "Bytes in use", &View::total_bytes_allocated_per_bank);
  add("accel_memory_largest_free_bytes", "Largest free block, times the banks",
      &View::largest_contiguous_bytes_free_per_bank);
  add("accel_memory_peak_allocated_bytes", "Most bytes in use since the peak was last reset",
      &View::peak_bytes_allocated_per_bank);
}

void MetricsPage::AddSensors(Exposition& out) const {
  const auto has_one = [](const Shown& shown) {
    return shown.device->sensors().any() || shown.device->metered();
  };
  if (std::ranges::none_of(devices_, has_one)) return;
  Each(out, "accel_temperature_celsius", "Temperature at the last report", Scale::kMilli,
       [&](const Shown& shown) {
         if (const auto& value = shown.device->condition().temperature_mc) out.SignedSample(*value);
       });
  Each(out, "accel_power_watts", "Power at the last report", Scale::kMicro,
       [&](const Shown& shown) {
         if (const auto& value = shown.device->condition().power_uw) out.Sample(*value);
       });
  Each(out, "accel_energy_joules_total", "Energy used", Scale::kMicro, [&](const Shown& shown) {
    if (shown.device->metered()) out.Sample(shown.device->ledger().energy_uj());
  });
  Each(out, "accel_idle_energy_joules_total", "The part of the energy that is charged to nobody",
       Scale::kMicro, [&](const Shown& shown) {
         if (shown.device->metered()) out.Sample(shown.device->ledger().idle_energy_uj());
       });
}

void MetricsPage::AddHealth(Exposition& out) const {
  Each(out, "accel_device_info", "What the device is", Scale::kOne, [&](const Shown& shown) {
    const Device& device = *shown.device;
    out.Sample(
        1, ExtraLabel("chip", device.ledger().chip().name) +
               ExtraLabel("firmware_version", device.info().version) +
               ExtraLabel("metrics_version", std::to_string(device.ledger().metrics_version())));
  });
  Each(out, "accel_firmware_status", "1 for the status that the firmware is in", Scale::kOne,
       [&](const Shown& shown) {
         for (const std::string_view status : kStatusNames) {
           out.Sample(status == StatusName(shown.health.status) ? 1 : 0,
                      ExtraLabel("status", status));
         }
       });
  Each(out, "accel_sample_stale", "1 if the firmware did not answer in time for these values",
       Scale::kOne, [&](const Shown& shown) { out.Sample(shown.health.stale ? 1 : 0); });
  Each(out, "accel_sample_age_seconds", "Age of these values", Scale::kMilli,
       [&](const Shown& shown) { out.Sample(shown.health.sample_age_ms); });
  Each(out, "accel_simulation_lag_seconds", "How far the simulation is behind its pace",
       Scale::kNano, [&](const Shown& shown) {
         if (shown.device->source().time() != nullptr) out.Sample(shown.device->condition().lag_ns);
       });
  Each(out, "accel_frequency_hertz", "Clock frequency at the last report", Scale::kOne,
       [&](const Shown& shown) {
         const uint64_t khz = shown.device->condition().frequency_khz;
         if (khz != 0) out.Sample(khz * 1000);
       });
}

void MetricsPage::AddIncidents(Exposition& out) const {
  const auto add = [&](std::string_view name, std::string_view help, uint64_t Incidents::*count) {
    Each(out, name, help, Scale::kOne,
         [&](const Shown& shown) { out.Sample(shown.device->incidents().*count); });
  };
  add("accel_firmware_crashes_total", "Crashes of the firmware", &Incidents::crashes);
  add("accel_watchdog_timeouts_total", "Times that a watchdog gave up", &Incidents::timeouts);
  add("accel_gaps_total", "Times that unreported usage was lost", &Incidents::gaps);
  Each(out, "accel_rejected_total", "Buffers and records that were not counted", Scale::kOne,
       [&](const Shown& shown) {
         for (size_t reason = 0; reason < kRejectionCount; ++reason) {
           out.Sample(shown.device->ledger().rejected(reason),
                      ExtraLabel("reason", kRejectionNames[reason]));
         }
       });
  Each(out, "accel_evicted_uids_total", "Uids that the driver's full table let go", Scale::kOne,
       [&](const Shown& shown) { out.Sample(shown.device->ledger().evicted_uids()); });
}

}  // namespace accelstat
