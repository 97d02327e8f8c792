// Opens a state of any version, or a backup, to read it. No file is changed.
#pragma once

#include "daemon/store/sql.h"

namespace accelstat {

struct SavedFile {
  std::unique_ptr<Sql> sql;  // Null if there is no file, or nothing in it can be read.
  int64_t version = 0;
  std::string damage;  // What has been found so far.
  uint64_t bytes = 0;  // With its log.
};

// It fails for a newer version, another program's database, or a file that cannot be read.
absl::StatusOr<SavedFile> OpenSavedFile(const std::string& path);

// A whole new database that a kill kept from taking the place of `path`, or else empty.
std::string SuccessorOf(const std::string& path);

// 0 if there is no such file.
uint64_t FileBytes(const std::string& path);

}  // namespace accelstat
