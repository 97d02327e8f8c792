#include "daemon/store/history.h"

#include <absl/cleanup/cleanup.h>
#include <absl/time/clock.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "daemon/store/migrations/migrate.h"
#include "daemon/store/salvage.h"
#include "daemon/store/schema.h"
#include "daemon/store/usage_table.h"
#include "proto/base/file.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr auto kLockPatience = std::chrono::seconds(3);
constexpr size_t kBackupPieceBytes = 256 << 10;
// Each keeps a copy of the files, so a disk that goes on damaging them must not be filled.
constexpr int kMostRescues = 4;

std::string AsideName() {
  return fmt::format("damaged-{}-{}",
                     absl::FormatTime("%Y%m%dT%H%M%SZ", absl::Now(), absl::UTCTimeZone()),
                     getpid());
}

Sql::Opened NewDatabaseInMemory() {
  ACCEL_ASSIGN(std::unique_ptr<Sql> sql, Sql::OpenInMemory());
  ACCEL_TRY(CreateTables(*sql));
  return sql;
}

}  // namespace

absl::StatusOr<StoredDevices> History::Load(const SeriesLimits& limits) {
  if (!file_) return StoredDevices();
  ACCEL_TRY(file_->lock_status());
  ACCEL_ASSIGN(SavedFile saved, OpenSavedFile(file_->path()));
  if (!saved.sql && !saved.damage.empty()) {
    saved.sql = file_->OpenLogAlone().value_or(nullptr);
    saved.version = kStateVersion;
  }
  StoredDevices devices;
  ACCEL_TRY(Adopt(std::move(saved), [&](Sql& sql) -> absl::Status {
    ACCEL_ASSIGN(devices, ReadDevices(sql, limits));
    return absl::OkStatus();
  }));
  bool reports_lost = !damage_.empty();
  if (saved_ && !writable_) {
    // If this fails, so will the first write, which then says why.
    if (Sql::Opened sql = file_->Open(); sql.ok()) {
      saved_ = *std::move(sql);
      writable_ = true;
      reports_lost = file_->log_was_cut();
    }
  }
  for (auto& [slot, device] : devices) {
    accel::state::Device& record = device.record;
    if (!damage_.empty()) record.set_gaps(record.gaps() + 1);
    if (!reports_lost) continue;
    // The record may be older than the last daemon's end, so the source must look for a gap.
    record.set_idle(false);
    if (record.boot_id() == 0 && record.about().id().empty()) record.set_boot_id(1);
  }
  return devices;
}

absl::StatusOr<DeviceRecords> History::LoadReadOnly(const std::string& path) {
  ACCEL_ASSIGN(SavedFile saved, OpenSavedFile(path));
  DeviceRecords records;
  ACCEL_TRY(Adopt(std::move(saved), [&records](Sql& sql) -> absl::Status {
    ACCEL_TRY(CheckPages(sql));
    ACCEL_ASSIGN(records, ReadRecords(sql));
    return absl::OkStatus();
  }));
  return records;
}

// Only a few tables are read, so the time does not grow with the history. Damage to the others is
// found when a bill, a merge or a write meets it.
absl::Status History::Adopt(SavedFile saved, const std::function<absl::Status(Sql&)>& read) {
  if (!saved.sql && saved.damage.empty()) return absl::OkStatus();
  if (saved.damage.empty() && saved.version == kStateVersion) {
    absl::Status status = read(*saved.sql);
    if (status.ok()) status = ReadRecoveries(*saved.sql);
    if (status.ok()) saved_ = std::move(saved.sql);
    if (!absl::IsDataLoss(status)) return status;
    saved.damage = Message(status);
  }
  // Rows take half as much room again as the packed ones of earlier versions did.
  ACCEL_TRY(Rebuild(saved.version == kStateVersion ? saved.bytes : saved.bytes * 3 / 2,
                    [&](Sql& to) -> absl::Status {
                      if (saved.sql) {
                        ACCEL_ASSIGN(const bool whole, saved.version == kStateVersion
                                                           ? CopyState(*saved.sql, to)
                                                           : Migrate(*saved.sql, to));
                        if (!whole && saved.damage.empty())
                          saved.damage = "some rows cannot be read";
                      }
                      return saved.damage.empty() ? absl::OkStatus() : NoteDamage(to, saved.damage);
                    }));
  return read(*parts().front());
}

// Into a new file, or into memory if there is no room for one. The old files then stay as they are.
absl::Status History::Rebuild(uint64_t bytes, const StateFile::Fill& fill) {
  rebuilding_ = true;
  const absl::Cleanup done = [this] { rebuilding_ = false; };
  if (file_) {
    if (Sql::Opened sql = file_->Replace(bytes, aside_, fill); sql.ok()) {
      saved_ = *std::move(sql);
      writable_ = true;
      aside_.clear();
      return ReadRecoveries(*saved_);
    }
  }
  ACCEL_TRY(EnsureMemory());
  ACCEL_TRY(memory_->Transaction([&] { return fill(*memory_); }));
  saved_.reset();
  return ReadRecoveries(*memory_);
}

// The open connection still reads a file that has been removed or replaced, so that costs nothing.
absl::Status History::Rescue(const absl::Status& why) {
  if (rescues_ >= kMostRescues) return At("it has been recovered too often; restart acceld", why);
  const bool in_place = file_ && file_->FindFate() == StateFile::Fate::kOverwritten;
  if (file_) {
    spdlog::error("{}: {}; writing it anew", Printable(file_->path()), Message(why));
    aside_ = fmt::format("{}-{}", AsideName(), rescues_ + 1);
  }
  return Rebuild(saved_->UsedBytes().value_or(0), [&](Sql& to) -> absl::Status {
    ACCEL_ASSIGN(const bool whole, CopyState(*saved_, to));
    // A file that was merely touched has all been copied, so there is nothing to keep.
    if (whole && in_place) aside_.clear();
    if (file_ && !aside_.empty() && FileBytes(file_->path()) > 0) ++rescues_;
    return whole ? absl::OkStatus() : NoteDamage(to, Message(why));
  });
}

absl::Status History::NoteDamage(Sql& sql, std::string_view damage) {
  const std::string text = PrintableWithin(damage, 256);
  if (file_ && aside_.empty()) aside_ = AsideName();
  if (const std::lock_guard lock(notes_mutex_); std::exchange(damage_, text) != text && file_) {
    spdlog::error(
        "{}: damaged: {}; going on with what could be read, so earlier usage may be missing. The "
        "damaged files are kept in {}",
        Printable(file_->path()), text, aside_);
  }
  if (!file_) return absl::OkStatus();
  return sql.Run("INSERT INTO recoveries VALUES(?, ?, ?)", {UnixUs() / kUsPerSecond, text, aside_});
}

absl::Status History::ReadRecoveries(Sql& sql) {
  std::vector<accel::v1::Recovery> found;
  ACCEL_TRY(sql.Run("SELECT * FROM recoveries ORDER BY rowid DESC LIMIT 16", {},
                    [&found](const SqlRow& row) {
                      accel::v1::Recovery& recovery = *found.emplace(found.begin());
                      recovery.set_unix_s(row.Number(0));
                      recovery.set_damage(Printable(row.Bytes(1)));
                      recovery.set_folder(Printable(row.Bytes(2)));
                      return absl::OkStatus();
                    }));
  const std::lock_guard lock(notes_mutex_);
  recoveries_ = std::move(found);
  return absl::OkStatus();
}

absl::Status History::EnsureMemory() {
  if (memory_) return absl::OkStatus();
  ACCEL_ASSIGN(memory_, NewDatabaseInMemory());
  return absl::OkStatus();
}

absl::Status History::WriteTo(Sql& sql, const Batch& batch) {
  ACCEL_TRY(WriteBatch(sql, batch));
  if (batch.bookings.usage.empty()) return absl::OkStatus();
  int64_t now = 0;
  for (const auto& [key, sum] : batch.bookings.usage) now = std::max(now, key.start_unix_s);
  std::unique_lock lock(notes_mutex_);
  const Pins pins = pins_;
  lock.unlock();
  ACCEL_TRY(MergeOldMinutes(sql, now, pins));
  return file_ ? absl::OkStatus() : FitHistory(sql, most_bytes_, pins);
}

absl::Status History::Write(const Batch& batch) {
  const std::lock_guard lock(mutex_);
  absl::Status status = batch.durable ? WriteToFile(batch) : absl::OkStatus();
  if (batch.durable && status.ok()) {
    file_was_lost_ = false;
    return status;
  }
  ACCEL_TRY(EnsureMemory());
  status.Update(memory_->Transaction([&] { return WriteTo(*memory_, batch); }));
  return status;
}

absl::Status History::WriteToFile(const Batch& batch) {
  if (!file_) return absl::FailedPreconditionError("there is no state");
  const bool overwritten =
      saved_ && writable_ && file_->FindFate() == StateFile::Fate::kOverwritten;
  while (saved_) {
    absl::Status status = WriteToOpenFile(batch);
    if (status.ok() && overwritten) NoteMissingUsage(batch).IgnoreError();
    if (!absl::IsDataLoss(status) || !batch.complete) return status;
    ACCEL_TRY(Rescue(status));
  }
  if (!batch.complete) return absl::UnavailableError("it has no room for a new database");
  ACCEL_TRY(EnsureMemory());
  ACCEL_ASSIGN(const uint64_t bytes, memory_->UsedBytes());
  ACCEL_ASSIGN(saved_, file_->Replace(bytes, aside_, [&](Sql& to) {
    ACCEL_TRY(CopyState(*memory_, to).status());
    return WriteTo(to, batch);
  }));
  writable_ = true;
  aside_.clear();
  memory_.reset();
  return absl::OkStatus();
}

absl::Status History::WriteToOpenFile(const Batch& batch) {
  if (!file_) return absl::FailedPreconditionError("there is no state");
  if (!writable_) {
    ACCEL_ASSIGN(saved_, file_->Open());
    writable_ = true;
  }
  if (const StateFile::Fate fate = file_->FindFate(); fate != StateFile::Fate::kNothing) {
    file_was_lost_ = true;
    return absl::DataLossError(fate == StateFile::Fate::kMovedAway ? "it was removed or replaced"
                                                                   : "it was overwritten");
  }
  const absl::Status status = saved_->Transaction([&] {
    if (memory_) {
      ACCEL_TRY(CopyState(*memory_, *saved_).status());
      ACCEL_TRY(saved_->Run("DELETE FROM sendings"));  // A fleet gets all again, with those labels.
    }
    return WriteTo(*saved_, batch);
  });
  if (status.ok()) memory_.reset();
  // After a failure, this also gives back the room that the transaction took in the log.
  if (backup_.expired() && (!status.ok() || file_->log_is_long())) {
    file_->EmptyLog(*saved_).IgnoreError();
  }
  return status;
}

// An overwritten file may read well and still lack rows. The totals show whether it does.
absl::Status History::NoteMissingUsage(const Batch& batch) {
  std::map<uint32_t, uint64_t> time_us;
  ACCEL_TRY(ReadUsage(*saved_, 0, INT64_MAX, [&time_us](const UsageRow& row) {
    time_us[row.key.slot] += row.sum.amount.time_us;
  }));
  for (const auto& [slot, totals] : batch.checkpoints) {
    if (time_us[slot] == totals.ledger.total_time_us()) continue;
    const accel::state::Device& record = batch.records.at(slot);
    ACCEL_TRY(AddGap(*saved_, {slot, record.since_unix_us() / kUsPerSecond,
                               record.until_unix_us() / kUsPerSecond + 1, gap::kDamaged}));
  }
  return absl::OkStatus();
}

void History::Close() {
  const std::lock_guard lock(mutex_);
  if (saved_ && writable_) saved_->TidyOnClose();
  saved_.reset();
}

absl::StatusOr<std::unique_lock<std::timed_mutex>> History::Lock() {
  std::unique_lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock_for(kLockPatience)) {
    if (!rebuilding_) return absl::DeadlineExceededError("the state's disk does not answer");
  }
  return lock;
}

std::vector<Sql*> History::parts() const {
  std::vector<Sql*> parts = {saved_.get(), memory_.get()};
  std::erase(parts, nullptr);
  return parts;
}

absl::Status History::Read(const std::function<absl::Status(Parts)>& read) {
  ACCEL_ASSIGN(const auto lock, Lock());
  absl::Status status = read(parts());
  if (!absl::IsDataLoss(status) || !saved_) return status;
  ACCEL_TRY(Rescue(status));
  return read(parts());
}

absl::Status History::Change(const std::function<absl::Status(Sql&)>& change) {
  ACCEL_ASSIGN(const auto lock, Lock());
  if (!file_ || !saved_ || !writable_ || memory_ ||
      file_->FindFate() != StateFile::Fate::kNothing) {
    return absl::UnavailableError("the state is not being saved");
  }
  absl::Status status = saved_->Transaction([&] { return change(*saved_); });
  if (absl::IsDataLoss(status)) ACCEL_TRY(Rescue(status));
  if (saved_ && backup_.expired() && file_->log_is_long()) file_->EmptyLog(*saved_).IgnoreError();
  return status;
}

std::shared_ptr<void> History::Pin(int64_t unix_s) {
  const std::lock_guard lock(notes_mutex_);
  return {nullptr, [self = shared_from_this(), pin = pins_.insert(unix_s)](void*) {
            const std::lock_guard unpinning(self->notes_mutex_);
            self->pins_.erase(pin);
          }};
}

absl::StatusOr<History::Pieces> History::Backup(bool recover) {
  ACCEL_ASSIGN(const auto lock, Lock());
  if (!backup_.expired()) return absl::UnavailableError("another backup is running; try again");
  if (recover && saved_) ACCEL_TRY(Rescue(absl::DataLossError("a backup failed its check")));
  // With an empty log, the file is the backup. Writes go to the log until it has been read.
  if (file_ && saved_ && writable_ && !memory_ && file_->EmptyLog(*saved_).ok()) {
    ACCEL_ASSIGN(Fd opened, OpenInput(file_->path()));
    auto file = std::make_shared<Fd>(std::move(opened));
    backup_ = file;
    return [file]() mutable -> absl::StatusOr<std::string> {
      if (!file) return "";
      std::string piece(kBackupPieceBytes, '\0');
      ACCEL_ASSIGN(const size_t bytes, ReadSome(file->get(), piece.data(), piece.size()));
      piece.resize(bytes);
      if (bytes == 0) file.reset();
      return piece;
    };
  }
  rebuilding_ = true;
  const absl::Cleanup done = [this] { rebuilding_ = false; };
  ACCEL_ASSIGN(const auto copy, NewDatabaseInMemory());
  for (Sql* part : parts()) {
    ACCEL_TRY(copy->Transaction([&] { return CopyState(*part, *copy).status(); }));
  }
  ACCEL_ASSIGN(std::string image, copy->Image());
  return [image = std::move(image), next = size_t{0}]() mutable -> absl::StatusOr<std::string> {
    const size_t begin = std::exchange(next, std::min(next + kBackupPieceBytes, image.size()));
    return image.substr(begin, next - begin);
  };
}

std::vector<accel::v1::Recovery> History::recoveries() const {
  const std::lock_guard lock(notes_mutex_);
  return recoveries_;
}

std::string History::damage() const {
  const std::lock_guard lock(notes_mutex_);
  return damage_;
}

}  // namespace accelstat
