// The daemon's own state.db: its lock, its log, and how a new one takes its place. Every call may
// block on the disk.
#pragma once

#include <sys/stat.h>

#include "daemon/store/folder_lock.h"
#include "daemon/store/sql.h"

namespace accelstat {

class StateFile {
 public:
  using Fill = std::function<absl::Status(Sql&)>;

  // Makes the folder if there is none. Fails if it cannot, or if another daemon is there.
  static absl::StatusOr<StateFile> Claim(const std::string& folder);

  const std::string& path() const { return path_; }
  // If it is not ok, nothing is locked and nothing may be written.
  const absl::Status& lock_status() const { return lock_.status; }

  // Opens the database for writing.
  Sql::Opened Open();
  // Whether that found a damaged log, from which SQLite had to drop whole transactions.
  bool log_was_cut() const { return log_was_cut_; }

  // What has been done to the file behind our back since it was opened.
  enum class Fate : uint8_t { kNothing, kMovedAway, kOverwritten };
  Fate FindFate() const;

  // Has `fill` write a new database of about `bytes`, puts that in place and opens it. A kill
  // leaves the old one or the new. If `aside` is set once `fill` has run, the old files are kept in
  // a folder of that name.
  Sql::Opened Replace(uint64_t bytes, const std::string& aside, const Fill& fill);

  // For a database that has been emptied or removed, while its log is still there: what the log
  // holds, as changes to a new state. That is everything only if the state is young.
  Sql::Opened OpenLogAlone() const;

  // Moves the log into the database, which is the only time that the database's file changes.
  absl::Status EmptyLog(Sql& sql);
  bool log_is_long() const;

 private:
  StateFile(std::string folder, FolderLock lock);
  absl::Status WriteDraft(const std::string& draft, const Fill& fill) const;
  absl::Status SetAside(const std::string& name) const;
  absl::Status FinishReplace() const;
  uint64_t FreeBytes() const;

  std::string folder_, path_;
  FolderLock lock_;
  Fd guard_;
  struct stat known_ {};  // The file, as we last left it.
  bool log_was_cut_ = false;
  uint64_t log_limit_ = 0;
  uint64_t too_little_ = 0;  // The free room with which a draft last failed.
};

}  // namespace accelstat
