// state.db, as docs/reference/state-format.md describes it. Every call may block on the disk.
#pragma once

#include "daemon/store/sql.h"
#include "daemon/store/state.h"
#include "proto/base/fd.h"

namespace accelstat {

// The checkpoint with the journal applied, or an empty state if there is no file. Writes nothing.
absl::StatusOr<State> ReadState(const std::string& path, const StateLimits& limits = {});

// The bytes of a whole database that holds this state.
absl::StatusOr<std::string> StateImage(const State& state);

// Keeps the files in the folder `aside`, beside them, and puts `state` in their place. A kill
// leaves either the old files or the new one.
absl::Status ReplaceState(const std::string& path, const std::string& aside, const State& state);

// Completes a rewrite of the database that was interrupted by a kill, if there was one.
void FinishRewrite(const std::string& path);

// Makes what has been committed survive a power cut. It neither needs nor blocks a Database.
absl::Status SyncState(const std::string& path);

// Writes the journal and checkpoints. After an error it refuses all writes until the next Connect,
// so the journal has no holes.
class Database {
 public:
  explicit Database(std::string path) : path_(std::move(path)) {}

  // Opens the file, or creates it, and writes a checkpoint of `state`.
  absl::Status Connect(const State& state);
  // The files are damaged: the next Connect replaces them, and keeps them in this folder.
  void SetAsideIn(std::string folder) { aside_ = std::move(folder); }
  absl::Status Append(const Entry& entry);
  // Also trims the journal.
  absl::Status Checkpoint(const State& state);
  void Close();

  // The next checkpoint is due when the journal has this many bytes.
  size_t journal_limit() const { return journal_limit_; }

 private:
  absl::Status Open();
  absl::Status Write(const std::function<absl::Status()>& write);
  absl::Status FitToDisk(size_t checkpoint_bytes);

  std::string path_, aside_;
  Fd guard_;
  std::unique_ptr<Sql> sql_;
  absl::Status error_ = absl::UnavailableError("not open");
  std::optional<Buckets> written_;  // Unknown on a new connection.
  size_t journal_limit_ = 0;
};

}  // namespace accelstat
