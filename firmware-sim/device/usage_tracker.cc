#include "firmware-sim/device/usage_tracker.h"

#include <algorithm>
#include <bit>

#include "accel/v1/accel.pb.h"

namespace accelstat {
namespace {

uint64_t InReportedUnit(const Metric& metric, uint64_t amount) {
  return metric.unit == Unit::kMicroseconds ? amount / 1000 : amount;
}

}  // namespace

void UsageTracker::Charge(int32_t uid, size_t step, uint64_t cycles, uint32_t tag) {
  Account& account = accounts_[uid];
  account.steps.resize(chip_.frequencies_khz.size());
  const uint64_t before_us = tag == 0 ? 0 : TimeUs(account, step);
  account.steps[step].cycles += cycles;
  // A microsecond belongs to the tag that completes it, so the tags add up to their uid exactly.
  if (tag != 0) tagged_us_[{uid, step, tag}] += TimeUs(account, step) - before_us;
  if (!std::exchange(account.unreported, true)) unreported_uids_.push_back(uid);
  Note("tpu_active_cycle_count", cycles);
}

void UsageTracker::Note(MetricRow metric, uint64_t amount, uint32_t cluster) {
  Entry& entry = entries_[metric.index][cluster];
  if (kMetrics[metric.index].kind == MetricKind::kCounter) {
    entry.lifetime += amount;
  } else {
    entry.lifetime = std::max(entry.lifetime, amount);
    entry.recent = std::max(entry.recent, amount);
  }
}

void UsageTracker::Ran(Thread thread, uint64_t items) {
  Entry& entry = stacks_[static_cast<size_t>(thread)];
  entry.recent = std::max<uint64_t>(entry.recent, 1024 + 128 * std::bit_width(items));
  entry.lifetime = std::max(entry.lifetime, entry.recent);
}

uint64_t UsageTracker::TimeUs(const Account& account, size_t step) const {
  return account.steps[step].cycles / (chip_.frequencies_khz[step] / 1000);  // All are whole MHz.
}

void UsageTracker::TakeTime(int32_t uid, size_t step, uint64_t time_us, uint32_t tag,
                            std::vector<Record>& out) {
  accounts_[uid].steps[step].reported_us += time_us;
  while (time_us > 0) {
    const auto part = static_cast<uint32_t>(std::min<uint64_t>(time_us, UINT32_MAX));
    out.push_back(TpuUsageRecord(uid, chip_.frequencies_khz[step], part));
    out.back().tag = tag;
    time_us -= part;
  }
}

void UsageTracker::TakeTimes(std::vector<Record>& out) {
  for (const auto& [key, time_us] : std::exchange(tagged_us_, {})) {
    const auto [uid, step, tag] = key;
    TakeTime(uid, step, time_us, tag, out);
  }
  for (const int32_t uid : std::exchange(unreported_uids_, {})) {
    Account& account = accounts_[uid];
    account.unreported = false;
    for (size_t step = 0; step < chip_.frequencies_khz.size(); ++step) {
      const uint64_t owed_us = TimeUs(account, step) - account.steps[step].reported_us;
      if (owed_us > 0) TakeTime(uid, step, owed_us, 0, out);
    }
  }
}

void UsageTracker::TakeRecords(uint32_t version, std::vector<Record>& out) {
  TakeTimes(out);
  for (size_t row = 0; row < kMetricCount; ++row) {
    const Metric& metric = kMetrics[row];
    const bool counter = metric.kind == MetricKind::kCounter;
    for (uint32_t cluster = 0; cluster < chip_.clusters; ++cluster) {
      Entry& entry = entries_[row][cluster];
      const uint64_t value = counter ? InReportedUnit(metric, entry.lifetime) - entry.reported
                                     : InReportedUnit(metric, std::exchange(entry.recent, 0));
      if (value == 0) continue;
      if (counter) entry.reported += value;
      out.push_back({counter ? RecordType::kCounter : RecordType::kWatermark, metric.id, value,
                     static_cast<uint8_t>(cluster)});
    }
  }
  for (uint32_t thread = 0; thread < ThreadsInVersion(version); ++thread) {
    const uint64_t bytes = std::exchange(stacks_[thread].recent, 0);
    if (bytes > 0) out.push_back({RecordType::kThread, thread, bytes});
  }
}

void UsageTracker::FillLedgerMetric(size_t row, accel::v1::Snapshot& out) const {
  const Metric& metric = kMetrics[row];
  const std::string name(metric.name);
  for (uint32_t cluster = 0; cluster < chip_.clusters; ++cluster) {
    const uint64_t value = InReportedUnit(metric, entries_[row][cluster].lifetime);
    const auto fold = [&](uint64_t& into) {
      into = metric.kind == MetricKind::kCounter ? into + value : std::max(into, value);
    };
    fold((*out.mutable_metrics())[name]);
    if (!metric.Has(kPerCluster)) continue;
    const int shown_as = std::min(static_cast<int>(cluster), out.clusters_size() - 1);
    fold((*out.mutable_clusters(shown_as)->mutable_metrics())[name]);
  }
}

void UsageTracker::FillLedger(uint32_t version, accel::v1::Snapshot& out) const {
  out.mutable_device()->set_chip(chip_.name);
  out.mutable_device()->set_clusters(chip_.clusters);
  out.mutable_device()->set_metrics_version(version);
  for (uint32_t i = 0; i < (version == 1 ? 1 : chip_.clusters); ++i) out.add_clusters();
  for (size_t row = 0; row < kMetricCount; ++row) {
    if (kMetrics[row].kind != MetricKind::kUtilization && kMetrics[row].ShownOn(chip_.clusters)) {
      FillLedgerMetric(row, out);
    }
  }
  for (const uint32_t khz : chip_.frequencies_khz) out.add_frequencies_khz(khz);
  for (const auto& [uid, account] : accounts_) {
    accel::v1::UidUsage& row = *out.add_uids();
    row.set_uid(uid);
    for (size_t step = 0; step < chip_.frequencies_khz.size(); ++step) {
      row.add_time_us(TimeUs(account, step));
    }
    if (*std::max_element(row.time_us().begin(), row.time_us().end()) == 0) {
      out.mutable_uids()->RemoveLast();
    }
  }
  std::sort(out.mutable_uids()->pointer_begin(), out.mutable_uids()->pointer_end(),
            [](const auto* a, const auto* b) { return a->uid() < b->uid(); });
  for (uint32_t id = 0; id < ThreadsInVersion(version); ++id) {
    if (stacks_[id].lifetime == 0) continue;
    accel::v1::ThreadStack& thread = *out.add_threads();
    thread.set_id(id);
    thread.set_name(std::string(kThreadNames[id]));
    thread.set_max_stack_bytes(static_cast<uint32_t>(stacks_[id].lifetime));
  }
}

}  // namespace accelstat
