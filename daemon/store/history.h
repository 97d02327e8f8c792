// The database that the store writes and bills read. It is the state's file, plus a database in
// memory for what the file cannot take: everything without --state, and the usage since a disk
// failed. Any thread may call it, and every call but Pin and recoveries may block on the disk.
#pragma once

#include <atomic>
#include <mutex>

#include "daemon/store/device_tables.h"
#include "daemon/store/retention.h"
#include "daemon/store/saved_file.h"
#include "daemon/store/state_file.h"

namespace accelstat {

class History : public std::enable_shared_from_this<History> {
 public:
  // Without a file, which bounds its size.
  explicit History(uint64_t most_bytes = 32 << 20) : most_bytes_(most_bytes) {}
  explicit History(StateFile file) : file_(std::move(file)) {}

  // Reads the state's file, after migrating or recovering it if need be.
  absl::StatusOr<StoredDevices> Load(const SeriesLimits& limits);
  // The same for a stopped daemon's state or a backup, which it leaves as it is.
  absl::StatusOr<DeviceRecords> LoadReadOnly(const std::string& path);

  // If the file cannot take a durable batch, it is kept in memory and the error says why. The next
  // durable batch must then be complete.
  absl::Status Write(const Batch& batch);
  void Close();

  // Lends the databases whose rows together are the history. If `read` meets damage, the state is
  // recovered and `read` is called again.
  using Parts = std::span<Sql* const>;
  absl::Status Read(const std::function<absl::Status(Parts)>& read);
  // One transaction on the state's file. It fails unless that has all of the history.
  absl::Status Change(const std::function<absl::Status(Sql&)>& change);
  // No period is merged across this moment while the result lives.
  std::shared_ptr<void> Pin(int64_t unix_s);

  // Gives the bytes of a state.db with all that there is now, piece by piece until an empty one.
  using Pieces = std::function<absl::StatusOr<std::string>()>;
  absl::StatusOr<Pieces> Backup(bool recover = false);

  // The last 16, the oldest first.
  std::vector<accel::v1::Recovery> recoveries() const;
  // The damage that this object has met, or empty.
  std::string damage() const;
  // Whether Load found a database to go on with, or has made one. Ask before the first Write.
  bool has_file() const { return saved_ != nullptr; }
  // The file was removed or replaced, and no new one has been written yet.
  bool file_was_lost() const { return file_was_lost_; }
  // It is copying the whole state, so a long wait does not mean that the disk hangs.
  bool rebuilding() const { return rebuilding_; }

 private:
  absl::StatusOr<std::unique_lock<std::timed_mutex>> Lock();
  absl::Status Adopt(SavedFile saved, const std::function<absl::Status(Sql&)>& read);
  absl::Status Rebuild(uint64_t bytes, const StateFile::Fill& fill);
  absl::Status Rescue(const absl::Status& why);
  absl::Status NoteDamage(Sql& sql, std::string_view damage);
  absl::Status ReadRecoveries(Sql& sql);
  absl::Status WriteToFile(const Batch& batch);
  absl::Status WriteToOpenFile(const Batch& batch);
  absl::Status NoteMissingUsage(const Batch& batch);
  absl::Status WriteTo(Sql& sql, const Batch& batch);
  absl::Status EnsureMemory();
  std::vector<Sql*> parts() const;

  std::timed_mutex mutex_;  // For the databases and the file.
  std::optional<StateFile> file_;
  std::unique_ptr<Sql> saved_, memory_;
  bool writable_ = false;  // `saved_` is.
  uint64_t most_bytes_ = UINT64_MAX;
  std::string aside_;  // Where the files go when they are next replaced, if they are to be kept.
  int rescues_ = 0;
  std::weak_ptr<void> backup_;  // While it lives, the database's file must not change.
  std::atomic<bool> rebuilding_ = false, file_was_lost_ = false;

  mutable std::mutex notes_mutex_;  // For the rest. It is never held while the disk is used.
  Pins pins_;
  std::vector<accel::v1::Recovery> recoveries_;
  std::string damage_;
};

}  // namespace accelstat
