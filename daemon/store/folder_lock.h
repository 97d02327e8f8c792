// Keeps two daemons from sharing a state folder, while it lives. Any reader of a file can flock it
// or take a read lock, so only a write lock, which needs write access, counts as another daemon.
#pragma once

#include "proto/base/fd.h"
#include "proto/base/status.h"

namespace accelstat {

struct FolderLock {
  // False once someone has removed the folder, or the lock's file.
  bool IsStillIn(const std::string& folder_path) const;

  Fd folder;
  Fd file;
  absl::Status status;  // If it is not ok, nothing is locked and nothing may be written.
};

// Makes the folder if there is none. Fails if it cannot, or if another daemon is there.
absl::StatusOr<FolderLock> LockStateFolder(const std::string& folder);

// Whether a daemon is using the database now.
bool IsInUse(const std::string& database);

// Keeps SQLite in other programs from changing the file, for as long as the result is open.
Fd GuardDatabase(const std::string& path);

}  // namespace accelstat
