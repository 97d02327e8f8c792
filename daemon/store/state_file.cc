#include "daemon/store/state_file.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "daemon/store/saved_file.h"
#include "daemon/store/schema.h"
#include "proto/base/file.h"

namespace accelstat {
namespace {

constexpr uint64_t kShortestLogBytes = 16 << 10, kLongestLogBytes = 2 << 20;

// Where the last whole frame that ends a transaction ends, by SQLite's format of the log. A kill in
// mid-write leaves more bytes than that, but nobody has seen what they hold.
uint64_t CommittedBytes(const std::string& log) {
  constexpr uint64_t kHeaderBytes = 32, kFrameBytes = 24 + 1024;
  const Fd fd(open(log.c_str(), O_RDONLY | O_CLOEXEC));
  uint64_t frames = (std::max(FileBytes(log), kHeaderBytes) - kHeaderBytes) / kFrameBytes;
  for (; frames > 0; --frames) {
    uint32_t pages_after_commit = 0;
    const auto at = static_cast<off_t>(kHeaderBytes + (frames - 1) * kFrameBytes + 4);
    if (pread(fd.get(), &pages_after_commit, 4, at) != 4 || pages_after_commit != 0) break;
  }
  return frames == 0 ? 0 : kHeaderBytes + frames * kFrameBytes;
}

}  // namespace

StateFile::StateFile(std::string folder, FolderLock lock)
    : folder_(std::move(folder)), path_(folder_ + "/state.db"), lock_(std::move(lock)) {}

absl::StatusOr<StateFile> StateFile::Claim(const std::string& folder) {
  ACCEL_ASSIGN(FolderLock lock, LockStateFolder(folder));
  StateFile file(folder, std::move(lock));
  if (!file.lock_status().ok()) return file;
  // A kill may have left a draft.
  for (const char* suffix : {".new", ".new-wal"}) unlink((file.path_ + suffix).c_str());
  file.lock_.status = file.FinishReplace();
  return file;
}

// A disk that does not tell its size is taken to be large.
uint64_t StateFile::FreeBytes() const {
  struct statvfs disk {};
  const bool known = statvfs(folder_.c_str(), &disk) == 0 && disk.f_blocks > 0;
  return known ? disk.f_bavail * disk.f_frsize : UINT64_MAX / 2;
}

Sql::Opened StateFile::Open() {
  chmod(path_.c_str(), 0600);  // It has the names that users chose. A restored backup may be 0644.
  guard_.Reset();
  guard_ = GuardDatabase(path_);
  ACCEL_ASSIGN(std::unique_ptr<Sql> sql, Sql::OpenFile(path_, true));
  ACCEL_TRY(sql->Script(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0;"
      "PRAGMA cache_size = -512"));
  // A disk too full for this may still take the next transaction.
  if (absl::Status status = EmptyLog(*sql); absl::IsDataLoss(status)) return status;
  return sql;
}

absl::Status StateFile::EmptyLog(Sql& sql) {
  const uint64_t log_bytes = CommittedBytes(path_ + "-wal");
  const absl::StatusOr<uint64_t> valid_bytes = sql.EmptyLog();
  log_was_cut_ = valid_bytes.value_or(log_bytes) < log_bytes;
  fstat(guard_.get(), &known_);
  // The log gets an eighth of the room that is left, so that the database can take it in.
  log_limit_ = std::clamp(FreeBytes() / 8, kShortestLogBytes, kLongestLogBytes);
  return valid_bytes.status();
}

bool StateFile::log_is_long() const { return FileBytes(path_ + "-wal") > log_limit_; }

StateFile::Fate StateFile::FindFate() const {
  struct stat now {};
  if (stat(path_.c_str(), &now) != 0 || now.st_ino != known_.st_ino ||
      access((path_ + "-wal").c_str(), F_OK) != 0) {
    return Fate::kMovedAway;
  }
  const bool same = now.st_size == known_.st_size && now.st_mtim.tv_sec == known_.st_mtim.tv_sec &&
                    now.st_mtim.tv_nsec == known_.st_mtim.tv_nsec;
  return same ? Fate::kNothing : Fate::kOverwritten;
}

absl::Status StateFile::WriteDraft(const std::string& draft, const Fill& fill) const {
  if (!Fd(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600))) {
    return SystemError("cannot create");
  }
  ACCEL_ASSIGN(const auto sql, Sql::OpenFile(draft, true));
  ACCEL_TRY(sql->Script("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"));
  ACCEL_TRY(CreateTables(*sql));
  ACCEL_TRY(sql->Transaction([&] { return fill(*sql); }));
  ACCEL_TRY(sql->Script("PRAGMA journal_mode = WAL"));
  sql->TidyOnClose();
  return SyncPath(draft);
}

Sql::Opened StateFile::OpenLogAlone() const {
  const std::string draft = path_ + ".new", log = draft + "-wal";
  ACCEL_TRY(WriteDraft(draft, [](Sql&) { return absl::OkStatus(); }));
  // Once it has been read, the connection needs neither name.
  const absl::Cleanup remove = [&] {
    unlink(draft.c_str());
    unlink(log.c_str());
  };
  if (link((path_ + "-wal").c_str(), log.c_str()) != 0) return SystemError("cannot link the log");
  ACCEL_ASSIGN(std::unique_ptr<Sql> sql, Sql::OpenFile(draft, false));
  ACCEL_TRY(sql->Run("SELECT * FROM usage LIMIT 1"));
  return sql;
}

absl::Status StateFile::SetAside(const std::string& name) const {
  const std::filesystem::path folder = std::filesystem::path(folder_) / name;
  for (const std::filesystem::path file : {path_, path_ + "-wal"}) {
    if (access(file.c_str(), F_OK) != 0) continue;
    mkdir(folder.c_str(), 0700);
    // A link needs no room, and leaves the file in its place until the new one takes it.
    const std::filesystem::path kept = folder / file.filename();
    if (link(file.c_str(), kept.c_str()) != 0 && errno != EEXIST &&
        rename(file.c_str(), kept.c_str()) != 0) {
      return SystemError("cannot move it to {}", name);
    }
    ACCEL_TRY(SyncPath(folder));
  }
  return absl::OkStatus();
}

// The old log must go first, since SQLite would apply it to the new database.
absl::Status StateFile::FinishReplace() const {
  const std::string next = SuccessorOf(path_), log = path_ + "-wal";
  if (next.empty()) return absl::OkStatus();
  ACCEL_TRY(SyncPath(folder_));
  if (next != log) unlink(log.c_str());
  ACCEL_TRY(SyncPath(folder_));
  if (rename(next.c_str(), path_.c_str()) != 0) return SystemError("cannot replace it");
  return SyncPath(folder_);
}

Sql::Opened StateFile::Replace(uint64_t bytes, const std::string& aside, const Fill& fill) {
  if (!lock_.IsStillIn(folder_)) {
    lock_ = {};
    ACCEL_ASSIGN(lock_, LockStateFolder(folder_));
  }
  ACCEL_TRY(lock_.status);
  // A draft that cannot fit would fill the disk for everyone, at every try.
  const uint64_t free = FreeBytes(),
                 needed = std::max(bytes + bytes / 8, too_little_ + too_little_ / 8);
  if (free < needed + 4 * kShortestLogBytes) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "the disk is full: a new database needs {} MB", needed / 1'000'000 + 1);
  }
  const std::string draft = path_ + ".new";
  absl::Status status = WriteDraft(draft, fill);
  if (status.ok() && !aside.empty()) status = SetAside(aside);
  if (status.ok() && rename(draft.c_str(), (path_ + ".next").c_str()) != 0) {
    status = SystemError("cannot replace it");
  }
  too_little_ = absl::IsResourceExhausted(status) ? free : 0;
  unlink(draft.c_str());
  ACCEL_TRY(status);
  ACCEL_TRY(FinishReplace());
  return Open();
}

}  // namespace accelstat
