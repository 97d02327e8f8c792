#pragma once

#include <array>
#include <memory>
#include <optional>

#include "driver/ledger/frequency_columns.h"
#include "driver/ledger/job_table.h"
#include "driver/ledger/uid_table.h"
#include "driver/report/report.h"

namespace accelstat {

// A device's totals, in bounded memory. Add is the only way into them. Lifetime totals only grow;
// each file has a baseline of its own, which a clear moves.
class Ledger {
 public:
  explicit Ledger(const Chip& chip, uint32_t max_uids = kMaxUids);

  // What cannot be counted, such as a cluster that the chip lacks, becomes a rejection.
  void Add(const Report& report);
  // Why Add would not count it, if so.
  std::optional<Rejection> Refusal(const Reading& reading) const;

  // The chip must count like the present one.
  void set_chip(const Chip& chip) { chip_ = &chip; }
  void set_coverage(const Coverage& coverage) { coverage_ = coverage; }
  const Coverage& coverage() const { return coverage_; }
  const Chip& chip() const { return *chip_; }
  // The highest seen, or 0 before the first usage.
  uint32_t metrics_version() const { return metrics_version_; }
  bool empty() const {
    return metrics_version_ == 0 && rejected_ == decltype(rejected_){} && energy_uj_ == 0;
  }
  // Changes whenever a lifetime total may have.
  uint64_t reports_seen() const { return reports_seen_; }
  // How many values a per-cluster file shows.
  uint32_t shown_clusters() const { return metrics_version_ == 1 ? 1 : chip_->clusters; }
  // Whether the metric is in the files and in snapshots.
  bool Shows(size_t metric) const {
    return coverage_.metrics[metric] && !kMetrics[metric].Has(kNoFile);
  }

  uint64_t Value(Since since, size_t metric, uint32_t cluster) const {
    return levels_[metric][cluster].Get(since);
  }
  // Over all clusters: the sum of a counter, the largest of a watermark.
  uint64_t DeviceTotal(size_t metric) const;
  uint32_t StackBytes(Since since, uint32_t thread) const {
    return static_cast<uint32_t>(stacks_[thread].Get(since));
  }
  // Callers that ask about the same state share one copy.
  std::shared_ptr<const UidRows> Rows(Since since) const;
  std::vector<uint32_t> FrequenciesKhz() const;
  uint64_t rows_version() const { return uids_.version() + announcements_; }

  const JobTable& jobs() const { return jobs_; }
  const std::vector<EngineTime>& engines() const { return engines_; }
  // The uids' energy and the idle energy add up to all of it.
  uint64_t energy_uj() const { return energy_uj_; }
  uint64_t idle_energy_uj() const { return idle_energy_uj_; }

  uint64_t rejected(size_t reason) const { return rejected_[reason]; }
  uint64_t total_time_us() const { return total_time_us_; }
  size_t uid_count() const { return uids_.size(); }
  uint64_t evicted_uids() const { return uids_.evicted(); }
  // Charges whose frequency was not listed, and the last such frequency.
  uint64_t unlisted_records() const { return unlisted_records_; }
  uint32_t unlisted_khz() const { return unlisted_khz_; }

  // These move a file's baseline; lifetime totals stay.
  void ClearMetric(size_t metric);
  void ClearStacks();
  void ClearUids() { uids_.Clear(); }

 private:
  friend class StateCodec;
  struct Level {
    uint64_t lifetime = 0;
    uint64_t since_clear = 0;

    uint64_t Get(Since since) const { return since == Since::kStart ? lifetime : since_clear; }
    void KeepMax(uint64_t value);
  };
  struct CachedRows {
    uint64_t version = 0;
    std::weak_ptr<const UidRows> rows;
  };

  void AddFirmware(const FirmwareMetrics& firmware);
  void AddCharges(std::span<const Charge> charges);
  void AddTime(int32_t uid, uint64_t time_us);
  void AddEnergy(const Account& account, uint64_t energy_uj);
  void AddReading(const Reading& reading);
  void Announce(uint32_t khz);
  void Reject(Rejection reason) { ++rejected_[static_cast<size_t>(reason)]; }

  const Chip* chip_;
  Coverage coverage_;
  FrequencyColumns frequencies_;
  UidTable uids_;
  uint64_t total_time_us_ = 0;  // While this fits, so does every sum of the table's cells.
  JobTable jobs_;
  std::vector<EngineTime> engines_;
  uint64_t energy_uj_ = 0;
  uint64_t idle_energy_uj_ = 0;
  uint32_t metrics_version_ = 0;
  uint64_t reports_seen_ = 0;
  uint64_t announcements_ = 0;
  std::array<std::array<Level, kMaxClusters>, kMetricCount> levels_{};
  std::array<Level, kThreadCount> stacks_{};
  std::array<uint64_t, kRejectionCount> rejected_{};
  uint64_t unlisted_records_ = 0;
  uint32_t unlisted_khz_ = 0;
  mutable std::array<CachedRows, 2> cached_rows_;
};

}  // namespace accelstat
