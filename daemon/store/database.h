// state.db, as docs/state.md describes it. Every call may block on the disk.
#pragma once

#include "daemon/store/sql.h"
#include "daemon/store/state.h"

namespace accelstat {

// The checkpoint with the journal applied, or an empty state if there is no file. Writes nothing.
absl::StatusOr<State> ReadState(const std::string& path, size_t max_history_rows);

// Makes what has been committed survive a power cut. It needs no Database, and holds up none.
absl::Status SyncState(const std::string& path);

// After an error it refuses all writes until the next Connect, so the journal has no holes.
class Database {
 public:
  explicit Database(std::string path) : path_(std::move(path)) {}

  // Makes the file if there is none.
  absl::Status Connect();
  absl::Status Append(const Entry& entry);
  // Also trims the journal. Adds the size of what it wrote to `bytes`.
  absl::Status Checkpoint(const State& state, size_t& bytes);
  void Close();

 private:
  absl::Status Write(const std::function<absl::Status()>& write);
  absl::Status WriteHistory(const Buckets& history, size_t& bytes);

  std::string path_;
  std::unique_ptr<Sql> sql_;
  absl::Status error_ = absl::UnavailableError("not open");
  std::optional<Buckets> written_;  // Unknown on a new connection.
};

}  // namespace accelstat
