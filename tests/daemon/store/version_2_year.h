// A synthetic state of version 2, written as docs/reference/state-format.md describes it: 8 GPUs
// and 200 users, whose Slurm jobs of equal length begin at an even pace.
#pragma once

#include <fmt/ranges.h>

#include "daemon/store/job_series.h"
#include "daemon/store/migrations/migrate.h"
#include "daemon/store/slots.h"
#include "driver/ledger/saved_totals.h"
#include "tests/daemon/store/uid_times.h"

namespace accelstat {

struct Version2Year {
  static constexpr int64_t kStart = 1'735'689'600;  // 2025-01-01.
  static constexpr int64_t kJobSeconds = 1890;      // So 500,000 jobs a year are 30 at a time.
  static constexpr int kGpus = 8, kUsers = 200;

  int64_t jobs = 500'000;
  int64_t days = 365;

  static int32_t UidOf(int64_t job) { return static_cast<int32_t>(1000 + job * 7 % kUsers); }
  int64_t StartOf(int64_t job) const { return kStart + job * days * 86'400 / jobs; }

  // Each job is busy for a quarter of its time.
  UidTimes TimePerUid() const {
    UidTimes times;
    for (int64_t job = 0; job < jobs; ++job) times[UidOf(job)] += kJobSeconds * 250'000;
    return times;
  }

  void Write(const std::string& path) const {
    Output("touch " + path);
    const std::unique_ptr<Sql> sql = Must(Sql::OpenFile(path, true));
    Must(sql->Script("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"));
    Must(CreateVersion2Tables(*sql));
    Must(sql->Script("PRAGMA application_id = 0x41435354; PRAGMA user_version = 2; BEGIN"));
    std::vector<Ledger> ledgers(kGpus, Ledger(RealChip("amdgpu")));
    for (int64_t quarter = kStart, first = 0; first < jobs; quarter += 900) {
      std::array<std::vector<Usage>, kGpus> rows;
      for (int64_t job = first; job < jobs && StartOf(job) < quarter + 900; ++job) {
        const int64_t end = StartOf(job) + kJobSeconds;
        const auto seconds =
            static_cast<uint64_t>(std::min(end, quarter + 900) - std::max(StartOf(job), quarter));
        rows[static_cast<size_t>(job % kGpus)].push_back(
            {{UidOf(job), fmt::format("slurm:{}", 4'000'000 + job)},
             {seconds * 250'000, seconds * 75'000'000}});
        if (end <= quarter + 900) first = job + 1;
      }
      for (size_t gpu = 0; gpu < kGpus; ++gpu) {
        if (rows[gpu].empty()) continue;
        Insert(*sql, "history", {900, quarter, FirstSlotOf(IdOf(gpu)), Blob{Packed(rows[gpu])}});
        ledgers[gpu].Add({.usage = std::move(rows[gpu])});
      }
    }
    for (size_t gpu = 0; gpu < kGpus; ++gpu) {
      Insert(*sql, "devices",
             {FirstSlotOf(IdOf(gpu)), ledgers[gpu].chip().stored, 0, 0, 0, 0, 0,
              Blob{TotalsOf(ledgers[gpu], gpu)}});
    }
    Must(sql->Script("COMMIT; PRAGMA journal_mode = WAL"));
    sql->TidyOnClose();
  }

  static std::string IdOf(size_t gpu) { return fmt::format("0000:0{}:00.0", gpu + 1); }

 private:
  static std::string Packed(std::vector<Usage>& rows) {
    std::ranges::sort(rows, [](const Usage& a, const Usage& b) { return a.account < b.account; });
    std::string bytes = "accelstat v2";
    for (const auto& [account, amount] : rows) {
      bytes += fmt::format("{}\1\1{}{}{}{}", RawBytesOf(account.uid),
                           RawBytesOf(static_cast<uint16_t>(account.job.size())),
                           RawBytesOf(amount.time_us), RawBytesOf(amount.energy_uj), account.job);
    }
    return bytes;
  }

  static std::string TotalsOf(const Ledger& ledger, size_t gpu) {
    accel::v1::SavedTotals totals = SaveTotals(ledger, false);
    *totals.mutable_job_series() = JobSeries(kDefaultJobSeries, ledger).Save();
    totals.mutable_device()->set_id(IdOf(gpu));
    totals.mutable_device()->set_source("drm");
    totals.mutable_device()->set_index(static_cast<uint32_t>(gpu));
    totals.mutable_device()->set_served(true);
    return totals.SerializeAsString();
  }

  static void Insert(Sql& sql, std::string_view table, std::vector<SqlValue> values) {
    uint32_t crc = 0;
    for (const SqlValue& each : values) {
      const auto* number = std::get_if<int64_t>(&each.value);
      const auto* blob = std::get_if<Blob>(&each.value);
      crc = ExtendCrc(crc, AsBytes(number != nullptr ? RawBytesOf(*number)
                                   : blob != nullptr ? blob->bytes
                                                     : std::get<std::string_view>(each.value)));
    }
    values.emplace_back(crc);
    Must(sql.Run(fmt::format("INSERT INTO {} VALUES({})", table,
                             fmt::join(std::string(values.size(), '?'), ",")),
                 values));
  }
};

}  // namespace accelstat
