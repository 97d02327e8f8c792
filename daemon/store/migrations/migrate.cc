#include "daemon/store/migrations/migrate.h"

#include "daemon/store/device_tables.h"
#include "daemon/store/salvage.h"
#include "daemon/store/usage_table.h"
#include "driver/ledger/saved_totals.h"
#include "driver/report/messages.h"
#include "proto/base/file.h"
#include "proto/formats/recording.h"

namespace accelstat {
namespace {

enum JournalKind : uint8_t {
  kBuffers = 1,
  kBuffersAfterGap,
  kClear,
  kIncidents,
  kReport,
  kAfterGap
};

constexpr std::string_view kRowsMark = "accelstat v2";
constexpr size_t kUidTimeBytes = 12;

// A row of a period in version 2. Its job's name follows it.
struct RowHead {
  int32_t uid;
  uint8_t time_basis;
  uint8_t energy_flags;  // Bit 0: some of it had a meter. Bit 1: some had none.
  uint16_t job_bytes;
  uint64_t time_us;
  uint64_t energy_uj;
};
static_assert(sizeof(RowHead) == 24);

absl::Status CutShort() { return absl::DataLossError("a row is cut short"); }

// The last column is the CRC-32 of the others.
bool HasRightCrc(const SqlRow& row) {
  uint32_t crc = 0;
  for (int column = 0; column + 1 < row.size(); ++column) {
    const SqlValue value = row.Value(column);
    const int64_t* number = std::get_if<int64_t>(&value.value);
    crc = ExtendCrc(crc, AsBytes(number != nullptr ? RawBytesOf(*number) : row.Bytes(column)));
  }
  return row.Number(row.size() - 1) == crc;
}

std::vector<UidTime> UidTimesIn(std::string_view bytes) {
  std::vector<UidTime> times;
  for (; bytes.size() >= kUidTimeBytes; bytes.remove_prefix(kUidTimeBytes)) {
    times.push_back({Load<int32_t>(bytes.data()), Load<uint64_t>(&bytes[4])});
  }
  return times;
}

// In version 1, a report is its buffers, each after its length. All devices were simulated.
absl::StatusOr<accel::v1::SavedReport> ReportIn(std::string_view data, int64_t kind) {
  accel::v1::SavedReport report;
  if (kind >= kReport) {
    if (!report.ParseFromArray(data.data(), static_cast<int>(data.size()))) return CutShort();
    return report;
  }
  report.mutable_bases()->set_time(accel::v1::Bases::SIMULATED);
  while (!data.empty()) {
    if (data.size() < 4 || Load<uint32_t>(data.data()) > data.size() - 4) return CutShort();
    const std::string_view buffer = data.substr(4, Load<uint32_t>(data.data()));
    report.add_buffers(std::string(buffer));
    data.remove_prefix(4 + buffer.size());
  }
  return report;
}

class Migration {
 public:
  Migration(Sql& from, Sql& to) : from_(from), to_(to) {}

  absl::StatusOr<bool> Run() {
    struct Table {
      std::string_view name;
      absl::Status (Migration::*on_row)(const SqlRow&);
    };
    for (const Table table : {Table{"devices", &Migration::OnDevice},
                              {"extras", &Migration::OnExtras},
                              {"history", &Migration::OnPeriod},
                              {"journal", &Migration::OnChange},
                              {"recoveries", &Migration::OnRecovery}}) {
      // Version 1 may lack two of them.
      ACCEL_ASSIGN(const auto exists,
                   from_.Number("SELECT 1 FROM sqlite_master WHERE name = ?", {table.name}));
      if (!exists) continue;
      ACCEL_ASSIGN(const bool whole, SalvageTable(from_, table.name, [&](const SqlRow& row) {
                     return HasRightCrc(row) ? (this->*table.on_row)(row) : CutShort();
                   }));
      whole_ &= whole;
    }
    for (auto& [slot, record] : batch_.records) Finish(slot, record);
    ACCEL_TRY(WriteBatch(to_, batch_));
    return whole_;
  }

 private:
  absl::Status OnDevice(const SqlRow& row) {
    const auto slot = static_cast<uint32_t>(row.Number(0));
    ACCEL_ASSIGN(const Chip* chip, ChipFromStored(row.Bytes(1)));
    accel::v1::SavedTotals saved;
    if (!saved.ParseFromString(std::string(row.Bytes(7)))) return CutShort();
    Ledger ledger(*chip);
    ACCEL_TRY(RestoreTotals(saved, ledger));
    Totals totals = Totals::Of(std::move(ledger), {.jobs = kMaxJobs});
    if (saved.has_job_series()) totals.job_series = {kMaxJobs, saved.job_series()};
    batch_.checkpoints.emplace(slot, std::move(totals));
    baselines_[slot] = {saved.baselines().begin(), saved.baselines().end()};

    accel::state::Device& record = batch_.records[slot];
    *record.mutable_about() = saved.device();
    record.set_chip(chip->stored);
    record.set_boot_id(row.Unsigned(2));
    record.set_number(row.Unsigned(3));
    record.set_crashes(row.Unsigned(4));
    record.set_timeouts(row.Unsigned(5));
    record.set_gaps(row.Unsigned(6));
    return absl::OkStatus();
  }

  // A part counts only if it matches the checkpoint, which version 1 may have written since.
  absl::Status OnExtras(const SqlRow& row) {
    const auto found = batch_.checkpoints.find(static_cast<uint32_t>(row.Number(0)));
    if (found == batch_.checkpoints.end()) return absl::DataLossError("there is no such device");
    accel::state::Device& record = batch_.records[found->first];
    record.set_idle(row.Unsigned(1) == record.number() && row.Number(2) != 0);
    UidSeries& series = found->second.uid_series;
    if (row.Unsigned(3) == series.total_us()) {
      series = {static_cast<uint32_t>(row.Number(4)), UidTimesIn(row.Bytes(5)), row.Unsigned(3)};
    }
    return absl::OkStatus();
  }

  absl::Status OnPeriod(const SqlRow& row) {
    UsageKey key{row.Number(1), row.Number(0), static_cast<uint32_t>(row.Number(2))};
    NoteDate(key.slot, key.start_unix_s);
    std::string_view bytes = row.Bytes(3);
    if (!bytes.starts_with(kRowsMark)) {
      for (const auto& [uid, time_us] : UidTimesIn(bytes)) {
        key.account = {uid};
        ACCEL_TRY(AddUsage(to_, key, {{time_us}, Basis::kSimulated, false, true, time_us}));
      }
      return absl::OkStatus();
    }
    for (bytes.remove_prefix(kRowsMark.size()); !bytes.empty();) {
      if (bytes.size() < sizeof(RowHead)) return CutShort();
      const auto head = Load<RowHead>(bytes.data());
      const std::string_view job = bytes.substr(sizeof head, head.job_bytes);
      bytes.remove_prefix(sizeof head + job.size());
      key.account = {head.uid, std::string(job), MayBePrivate(job)};
      ACCEL_TRY(AddUsage(to_, key,
                         {{head.time_us, head.energy_uj},
                          std::min(static_cast<Basis>(head.time_basis), Basis::kSimulated),
                          (head.energy_flags & 1) != 0,
                          (head.energy_flags & 2) != 0,
                          head.time_us}));
    }
    return absl::OkStatus();
  }

  absl::Status OnChange(const SqlRow& row) {
    const auto slot = static_cast<uint32_t>(row.Number(1));
    const int64_t kind = row.Number(4);
    const std::string_view data = row.Bytes(7);
    ACCEL_ASSIGN(const Chip* chip, ChipFromStored(row.Bytes(3)));
    accel::state::Device& record = batch_.records[slot];
    record.set_chip(chip->stored);
    // A device that has history but no checkpoint has lost that, and gets new totals later.
    if (!record.has_since_unix_us())
      batch_.checkpoints.emplace(slot, Totals::Of(Ledger(*chip), {}));

    accel::state::Change change;
    if (kind == kIncidents) {
      if (data.size() != 24) return CutShort();
      record.set_crashes(Load<uint64_t>(&data[0]));
      record.set_timeouts(Load<uint64_t>(&data[8]));
      record.set_gaps(Load<uint64_t>(&data[16]));
      return absl::OkStatus();
    }
    if (kind == kClear) {
      change.set_cleared_file(std::string(data));
    } else {
      ACCEL_ASSIGN(*change.mutable_report(), ReportIn(data, kind));
      change.set_unix_s(row.Number(2));
      record.set_boot_id(row.Unsigned(5));
      record.set_number(row.Unsigned(6));
      record.set_idle(data.empty());
      if (kind == kBuffersAfterGap || kind == kAfterGap) record.set_gaps(record.gaps() + 1);
      Book(slot, change, *chip);
    }
    const auto totals = batch_.checkpoints.find(slot);
    if (totals != batch_.checkpoints.end()) totals->second.Redo(change, *chip);
    return absl::OkStatus();
  }

  // The old history did not have the journal's usage yet.
  void Book(uint32_t slot, const accel::state::Change& change, const Chip& chip) {
    const int64_t unix_us = change.unix_s() * kUsPerSecond;
    Report report{.covers = {unix_us, unix_us}};
    RestoreReport(change.report(), report);
    report.AddJoblessTime(chip.clusters);
    batch_.bookings.Add(slot, report, room_);
    NoteDate(slot, change.unix_s());
    for (const std::string& name : change.report().dropped_baselines())
      baselines_[slot].erase(name);
    for (const auto& [name, value] : change.report().baselines()) baselines_[slot][name] = value;
  }

  absl::Status OnRecovery(const SqlRow& row) {
    recovered_at_ = std::max(recovered_at_, row.Number(0));
    return to_.Run("INSERT INTO recoveries VALUES(?, ?, ?)",
                   {row.Number(0), row.Bytes(1), row.Bytes(2)});
  }

  // Those versions did not note which time they had covered, so it is taken from the usage.
  void NoteDate(uint32_t slot, int64_t unix_s) {
    accel::state::Device& record = batch_.records[slot];
    const int64_t unix_us = unix_s * kUsPerSecond;
    record.set_since_unix_us(record.has_since_unix_us() ? std::min(record.since_unix_us(), unix_us)
                                                        : unix_us);
    record.set_until_unix_us(std::max(record.until_unix_us(), unix_us));
  }

  void Finish(uint32_t slot, accel::state::Device& record) {
    *record.mutable_source() = StateOfBaselines(baselines_[slot], record.about().source());
    // Version 1 does not say which devices it served, nor does the journal.
    if (record.about().source().empty()) {
      record.mutable_about()->set_index(slot);
      record.mutable_about()->set_served(true);
    }
    // Those versions had no kernel events.
    if (record.about().source() == "drm" && record.has_since_unix_us()) {
      record.set_polled_since_unix_us(record.since_unix_us());
      record.set_polled_until_unix_us(record.until_unix_us());
    }
    // Nor did they note what damage had cost, so all the time before it is in doubt.
    const int64_t since = record.since_unix_us() / kUsPerSecond;
    const int64_t until = whole_ ? recovered_at_ : record.until_unix_us() / kUsPerSecond + 1;
    if (record.has_since_unix_us() && since < until) {
      batch_.bookings.gaps.push_back({slot, since, until, gap::kDamaged});
    }
  }

  Sql& from_;
  Sql& to_;
  Batch batch_{.complete = true};
  JobRoom room_;
  std::map<uint32_t, Baselines> baselines_;
  int64_t recovered_at_ = 0;
  bool whole_ = true;
};

}  // namespace

absl::StatusOr<bool> Migrate(Sql& from, Sql& to) { return Migration(from, to).Run(); }

absl::Status CreateVersion2Tables(Sql& sql) {
  return sql.Script(R"sql(
    CREATE TABLE devices(device INTEGER PRIMARY KEY, chip, boot_id, number, crashes, timeouts, gaps,
      totals, crc);
    CREATE TABLE journal(id INTEGER PRIMARY KEY, device, unix_s, chip, kind, boot_id, number, data,
      crc);
    CREATE TABLE history(seconds, start, device, times, crc, UNIQUE(seconds, start, device));
    CREATE TABLE extras(device INTEGER PRIMARY KEY, number, idle, total_us, places, series, crc);
    CREATE TABLE recoveries(unix_s, damage, folder, crc);)sql");
}

bool IsVersion2Successor(const std::string& log) {
  const absl::StatusOr<Fd> file = OpenInput(log);
  std::string magic(6, '\0');
  return file.ok() && ReadSome(file->get(), magic.data(), magic.size()).ok() && magic == "SQLite";
}

}  // namespace accelstat
