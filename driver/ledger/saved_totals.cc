#include "driver/ledger/saved_totals.h"

#include <algorithm>
#include <numeric>

#include "driver/ledger/process_table.h"
#include "driver/report/buffer_codec.h"
#include "driver/report/messages.h"
#include "proto/base/byte_window.h"

namespace accelstat {

class StateCodec {
 public:
  static accel::v1::SavedTotals Save(const Ledger& ledger, bool with_files) {
    accel::v1::SavedTotals saved;
    saved.set_metrics_version(ledger.metrics_version_);
    saved.set_evicted_uids(ledger.uids_.evicted_);
    for (size_t reason = 0; reason < kRejectionCount; ++reason) {
      if (ledger.rejected_[reason] == 0) continue;
      (*saved.mutable_rejected())[std::string(kRejectionNames[reason])] = ledger.rejected_[reason];
    }
    SaveAccounts(ledger, saved);
    if (ledger.metrics_version_ == 0) return saved;
    FirmwareMetrics all{.version = ledger.metrics_version_};
    AppendTimes(ledger, all);
    AppendLevels(ledger, all);
    for (Charge& charge : all.charges) {
      if (!with_files) break;
      saved.add_high_time_bits(static_cast<uint32_t>(charge.time_us >> 32));
      charge.time_us &= UINT32_MAX;
    }
    for (const auto& buffer : BuffersOf(all)) saved.add_buffers(buffer.data(), buffer.size());
    if (with_files) SaveFiles(ledger, *saved.mutable_files());
    return saved;
  }

  static absl::Status Restore(const accel::v1::SavedTotals& saved, Ledger& ledger) {
    FirmwareMetrics all{.version = saved.metrics_version()};
    for (const std::string& buffer : saved.buffers()) {
      const BufferHeader header = DecodeBuffer(AsBytes(buffer), all);
      if (!header.ok()) return absl::DataLossError(DescribeFault(header, buffer.size()));
    }
    for (size_t i = 0; const uint64_t high_bits : saved.high_time_bits()) {
      if (i < all.charges.size()) all.charges[i++].time_us |= high_bits << 32;
    }
    ledger.Add({.firmware = std::move(all)});
    ledger.uids_.evicted_ += saved.evicted_uids();
    RestoreAccounts(saved, ledger);
    for (size_t reason = 0; reason < kRejectionCount; ++reason) {
      const auto count = saved.rejected().find(std::string(kRejectionNames[reason]));
      if (count != saved.rejected().end()) ledger.rejected_[reason] += count->second;
    }
    return saved.has_files() ? RestoreFiles(saved.files(), ledger) : absl::OkStatus();
  }

 private:
  // The tables of uids and of jobs evict apart, so no list of usage could give both back.
  static void SaveAccounts(const Ledger& ledger, accel::v1::SavedTotals& out) {
    for (const Usage& job : ledger.jobs_.IdlestFirst()) *out.add_jobs() = SaveUsage(job);
    for (const EngineTime& engine : ledger.engines_) FillEngine(engine, *out.add_engines());
    if (ledger.energy_uj_ == 0) return;
    out.mutable_energy()->set_idle_uj(ledger.idle_energy_uj_);
    const UidTable& table = ledger.uids_;
    for (size_t row = 0; row < table.size(); ++row) {
      if (table.energy_uj_[row] == 0) continue;
      accel::v1::UidEnergy& energy = *out.mutable_energy()->add_uids();
      energy.set_uid(table.uids_[row]);
      energy.set_energy_uj(table.energy_uj_[row]);
    }
  }

  static void RestoreAccounts(const accel::v1::SavedTotals& saved, Ledger& ledger) {
    ledger.jobs_.Reserve(static_cast<size_t>(saved.jobs_size()));
    for (const accel::v1::JobUsage& job : saved.jobs()) ledger.jobs_.Add(RestoreUsage(job));
    for (const auto& engine : saved.engines()) AddEngineTime(EngineOf(engine), ledger.engines_);
    ledger.AddEnergy({kNobodyUid, std::string(kIdleJob)}, saved.energy().idle_uj());
    for (const auto& uid : saved.energy().uids()) ledger.AddEnergy({uid.uid()}, uid.energy_uj());
  }

  // Time can be booked at an unannounced frequency only before the announcements. The last pass
  // names every uid, idlest first, so that they are later evicted in the same order.
  static void AppendTimes(const Ledger& ledger, FirmwareMetrics& out) {
    const UidTable& table = ledger.uids_;
    const FrequencyColumns& frequencies = ledger.frequencies_;
    std::vector<size_t> rows(table.size());
    std::iota(rows.begin(), rows.end(), 0);
    const auto cells = [&table](size_t row) { return &table.cells_[row * table.stride_]; };
    std::sort(rows.begin(), rows.end(), [&](size_t a, size_t b) { return *cells(a) < *cells(b); });
    const auto append = [&](std::span<const uint16_t> slots, bool every_uid) {
      for (const size_t row : rows) {
        const size_t before = out.charges.size();
        for (const uint16_t slot : slots) {
          const uint64_t time_us = cells(row)[1 + slot];
          if (time_us > 0)
            out.charges.push_back({table.uids_[row], frequencies.khz(slot), time_us});
        }
        if (every_uid && out.charges.size() == before) {
          out.charges.push_back({table.uids_[row], frequencies.khz(slots[0]), 0});
        }
      }
    };
    const std::span<const uint16_t> columns = frequencies.columns();
    append(columns.subspan(frequencies.announced_), !frequencies.any_announced());
    if (!frequencies.any_announced()) return;
    for (const uint16_t slot : columns.first(frequencies.announced_)) {
      out.announcements.push_back({frequencies.khz(slot), out.charges.size()});
    }
    append(columns.first(frequencies.announced_), true);
  }

  static void AppendLevels(const Ledger& ledger, FirmwareMetrics& out) {
    for (size_t row = 0; row < kMetricCount; ++row) {
      for (uint32_t cluster = 0; cluster < ledger.chip().clusters; ++cluster) {
        const uint64_t value = ledger.Value(Since::kStart, row, cluster);
        if (value > 0)
          out.readings.push_back({MetricRow(row), value, static_cast<uint8_t>(cluster)});
      }
    }
    for (uint32_t thread = 0; thread < kThreadCount; ++thread) {
      const uint32_t bytes = ledger.StackBytes(Since::kStart, thread);
      if (bytes > 0) out.stacks.push_back({thread, bytes});
    }
  }

  static void SaveFiles(const Ledger& ledger, accel::v1::SavedFiles& out) {
    for (size_t row = 0; row < kMetricCount; ++row) {
      accel::v1::SavedFiles::Values& values =
          (*out.mutable_metrics())[std::string(kMetrics[row].name)];
      for (uint32_t cluster = 0; cluster < ledger.chip().clusters; ++cluster) {
        values.add_values(ledger.Value(Since::kClear, row, cluster));
      }
    }
    for (const auto& level : ledger.stacks_) out.add_stack_bytes(level.since_clear);
    out.set_uids_cleared(ledger.uids_.cleared_at_ != 0);
    if (!out.uids_cleared()) return;
    const std::shared_ptr<const UidRows> rows = ledger.Rows(Since::kClear);
    out.mutable_uids()->Add(rows->uids.begin(), rows->uids.end());
    out.mutable_time_us()->Add(rows->time_us.begin(), rows->time_us.end());
  }

  static absl::Status RestoreFiles(const accel::v1::SavedFiles& saved, Ledger& ledger) {
    const auto restore = [](const auto& values, auto& levels) {
      for (size_t i = 0; i < std::min(levels.size(), static_cast<size_t>(values.size())); ++i) {
        levels[i].since_clear = values.data()[i];
      }
    };
    for (const auto& [name, values] : saved.metrics()) {
      if (const size_t row = FindMetric(name); row != kMetricCount)
        restore(values.values(), ledger.levels_[row]);
    }
    restore(saved.stack_bytes(), ledger.stacks_);
    return saved.uids_cleared()
               ? RestoreBaseline(saved, ledger.frequencies_.columns(), ledger.uids_)
               : absl::OkStatus();
  }

  // The rows that the file shows are the most recently active ones, so they keep their order.
  static absl::Status RestoreBaseline(const accel::v1::SavedFiles& saved,
                                      std::span<const uint16_t> columns, UidTable& table) {
    const auto damaged = [] { return absl::DataLossError("the baseline does not fit the totals"); };
    if (static_cast<size_t>(saved.time_us_size()) !=
        static_cast<size_t>(saved.uids_size()) * columns.size()) {
      return damaged();
    }
    table.Clear();
    const uint64_t* shown = saved.time_us().data();
    for (const int32_t uid : saved.uids()) {
      const auto row = table.rows_by_uid_.find(uid);
      if (row == table.rows_by_uid_.end()) return damaged();
      table.Row(row->second)[0] += table.cleared_at_;
      for (const uint16_t slot : columns) {
        uint64_t& baseline = table.baseline_[size_t{row->second} * table.stride_ + 1 + slot];
        if (*shown > baseline) return damaged();
        baseline -= *shown++;
      }
    }
    table.clock_ += table.cleared_at_;
    return absl::OkStatus();
  }
};

accel::v1::SavedTotals SaveTotals(const Ledger& ledger, bool with_files) {
  return StateCodec::Save(ledger, with_files);
}

std::vector<Usage> UsageOfTotals(const accel::v1::SavedTotals& saved) {
  std::map<int32_t, uint64_t> jobless_uj;
  for (const auto& uid : saved.energy().uids()) jobless_uj[uid.uid()] = uid.energy_uj();
  std::vector<Usage> usage = {{{kNobodyUid, std::string(kIdleJob)}, {0, saved.energy().idle_uj()}}};
  for (const accel::v1::JobUsage& job : saved.jobs()) {
    uint64_t& energy_uj = usage.emplace_back(RestoreUsage(job)).amount.energy_uj;
    energy_uj = std::min(energy_uj, jobless_uj[job.uid()]);
    jobless_uj[job.uid()] -= energy_uj;
  }
  for (const auto& [uid, energy_uj] : jobless_uj) usage.push_back({{uid}, {0, energy_uj}});
  return usage;
}

absl::Status RestoreTotals(const accel::v1::SavedTotals& saved, Ledger& ledger) {
  return StateCodec::Restore(saved, ledger);
}

}  // namespace accelstat
