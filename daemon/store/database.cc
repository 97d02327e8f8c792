#include "daemon/store/database.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <filesystem>

#include "daemon/store/folder_lock.h"
#include "daemon/store/tables.h"
#include "proto/base/file.h"

namespace accelstat {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kMaxLogBytes = 2000 * kPageBytes;
constexpr size_t kUsualJournalBytes = 256 << 10;

absl::StatusOr<std::string> FirstBytes(const std::string& path, size_t count) {
  ACCEL_ASSIGN(const Fd fd, OpenInput(path));
  std::string bytes(count, '\0');
  ACCEL_TRY(ReadSome(fd.get(), bytes.data(), count).status());
  return bytes;
}

// A new database takes the log's name on its way into place.
bool IsRewritten(const std::string& log) { return FirstBytes(log, 6).value_or("") == "SQLite"; }

// Built under another name and renamed, so a state.db without its tables always means damage.
absl::Status CreateDatabase(const std::string& path) {
  const std::string draft = path + ".new";
  for (const char* suffix : {"", "-wal"}) unlink((draft + suffix).c_str());
  {
    ACCEL_ASSIGN(const auto sql, Sql::Open(draft, Sql::Mode::kCreate));
    ACCEL_TRY(sql->Script("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"));
    ACCEL_TRY(CreateTables(*sql));
    ACCEL_TRY(sql->Script("PRAGMA journal_mode = WAL"));
    sql->TidyOnClose();
  }
  ACCEL_TRY(SyncPath(draft));
  if (rename(draft.c_str(), path.c_str()) != 0) return SystemError("cannot create");
  return SyncPath(std::filesystem::path(path).parent_path());
}

// Returns whether there is a database. Check first: SQLite would discard a log that it cannot use.
absl::StatusOr<bool> CheckStateFiles(const std::string& path) {
  struct stat file {};
  struct stat log {};
  const bool exists = stat(path.c_str(), &file) == 0;
  if (!exists && errno != ENOENT) return SystemError("cannot read");
  if (exists && (!S_ISREG(file.st_mode) || file.st_size <= off_t{kPageBytes})) {
    return absl::DataLossError("it is too short to hold its tables, or not a file");
  }
  constexpr off_t kLogHeaderBytes = 32;
  if (stat((path + "-wal").c_str(), &log) != 0 || log.st_size <= kLogHeaderBytes) return exists;
  if (!exists) return absl::DataLossError("it is missing, but its -wal file is there");
  ACCEL_ASSIGN(const std::string magic, FirstBytes(path + "-wal", 3));
  if (magic != "\x37\x7f\x06") return absl::DataLossError("its -wal file is not a log");
  return true;
}

struct Room {
  size_t disk = 0, free = 0, database = 0, log = 0;
};

// If the disk does not tell its size, it is taken to be large.
Room RoomOf(const std::string& path) {
  const auto size_of = [](const std::string& name) {
    struct stat file {};
    return stat(name.c_str(), &file) == 0 ? static_cast<size_t>(file.st_size) : 0;
  };
  Room room{SIZE_MAX / 2, SIZE_MAX / 2, size_of(path), size_of(path + "-wal")};
  if (struct statvfs disk{}; statvfs(path.c_str(), &disk) == 0 && disk.f_blocks > 0) {
    room.disk = disk.f_blocks * disk.f_frsize;
    room.free = disk.f_bavail * disk.f_frsize;
  }
  return room;
}

// The last resort, when our own files fill the disk and the log cannot be moved into the database.
// It writes a new database over the log file, which needs no new room, and renames that into place.
absl::Status RewriteOverLog(const std::string& path, const State& state) {
  const Room room = RoomOf(path);
  if (room.database + room.log < room.disk / 2)
    return absl::ResourceExhaustedError("others' files");
  ACCEL_ASSIGN(const std::string image, StateImage(state));
  if (image.size() > room.log) return absl::ResourceExhaustedError("the log is too small");
  const std::string log = path + "-wal";
  const Fd file(open(log.c_str(), O_WRONLY | O_CLOEXEC));
  ACCEL_TRY(WriteAll(file.get(), image));
  if (ftruncate(file.get(), std::ssize(image)) != 0 || fsync(file.get()) != 0 ||
      rename(log.c_str(), path.c_str()) != 0) {
    return SystemError("cannot rewrite");
  }
  return SyncPath(std::filesystem::path(path).parent_path());
}

}  // namespace

absl::StatusOr<State> ReadState(const std::string& path, const StateLimits& limits) {
  if (IsRewritten(path + "-wal")) return ReadState(path + "-wal", limits);
  ACCEL_ASSIGN(const bool exists, CheckStateFiles(path));
  if (!exists) return State();
  ACCEL_ASSIGN(const auto sql, Sql::Open(path, Sql::Mode::kRead));
  return ReadTables(*sql, limits);
}

absl::StatusOr<std::string> StateImage(const State& state) {
  ACCEL_ASSIGN(const auto sql, Sql::OpenInMemory());
  ACCEL_TRY(CreateTables(*sql));
  ACCEL_TRY(WriteCheckpoint(*sql, state, std::nullopt).status());
  ACCEL_ASSIGN(std::string image, sql->Image());
  image[18] = image[19] = 2;  // Mark it as WAL mode, which an in-memory database is not.
  return image;
}

absl::Status ReplaceState(const std::string& path, const std::string& aside, const State& state) {
  const std::string draft = path + ".new", log = path + "-wal";
  ACCEL_ASSIGN(const std::string image, StateImage(state));
  ACCEL_TRY(WriteFile(draft, image));
  ACCEL_TRY(SyncPath(draft));
  const std::filesystem::path parent = std::filesystem::path(path).parent_path();
  const std::filesystem::path folder = parent / aside;
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST)
    return SystemError("cannot make {}", aside);
  for (const std::filesystem::path file : {path, log}) {
    // A link needs no room, and leaves the file in its place until the new one takes it.
    const std::filesystem::path kept = folder / file.filename();
    if (link(file.c_str(), kept.c_str()) == 0 || errno == ENOENT || errno == EEXIST) continue;
    if (rename(file.c_str(), kept.c_str()) != 0) return SystemError("cannot move it to {}", aside);
  }
  ACCEL_TRY(SyncPath(folder));
  // By way of the log's name, so that the old log never meets the new database. See FinishRewrite.
  if (rename(draft.c_str(), log.c_str()) != 0 || rename(log.c_str(), path.c_str()) != 0) {
    return SystemError("cannot replace it");
  }
  return SyncPath(parent);
}

void FinishRewrite(const std::string& path) {
  const std::string log = path + "-wal";
  if (IsRewritten(log)) std::ignore = rename(log.c_str(), path.c_str());
}

// Only the log needs it: SQLite syncs the database itself, before it reuses the log.
absl::Status SyncState(const std::string& path) { return SyncPath(path + "-wal"); }

absl::Status Database::Open() {
  sql_.reset();
  guard_.Reset();
  written_.reset();
  FinishRewrite(path_);
  ACCEL_ASSIGN(const bool exists, CheckStateFiles(path_));
  if (!exists) ACCEL_TRY(CreateDatabase(path_));
  guard_ = GuardDatabase(path_);
  ACCEL_ASSIGN(sql_, Sql::Open(path_, Sql::Mode::kWrite));
  // Truncate the log to free its room, which may be all that the disk has.
  return Write([this] {
    return sql_->Script(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = 64;"
        "PRAGMA wal_checkpoint(TRUNCATE)");
  });
}

absl::Status Database::Connect(const State& state) {
  if (!aside_.empty()) {
    sql_.reset();
    ACCEL_TRY(ReplaceState(path_, aside_, state));
    aside_.clear();
  }
  absl::Status status = Open();
  if (absl::IsResourceExhausted(status) && RewriteOverLog(path_, state).ok()) status = Open();
  return status.ok() ? Checkpoint(state) : status;
}

absl::Status Database::Write(const std::function<absl::Status()>& write) {
  if (!sql_) return error_;
  absl::Status status = write();
  if (!status.ok()) {
    error_ = status;
    sql_.reset();  // Closing rolls the transaction back.
  }
  return status;
}

absl::Status Database::Append(const Entry& entry) {
  return Write([&] { return WriteEntry(*sql_, entry); });
}

absl::Status Database::Checkpoint(const State& state) {
  return Write([&]() -> absl::Status {
    ACCEL_ASSIGN(const size_t bytes, WriteCheckpoint(*sql_, state, written_));
    written_ = state.history;
    return FitToDisk(bytes);
  });
}

// The log and the journal each get at most an eighth of the room that is left.
absl::Status Database::FitToDisk(size_t checkpoint_bytes) {
  const Room room = RoomOf(path_);
  const size_t share = std::max((room.free + room.log) / 8, 4 * kPageBytes);
  // Grows with the checkpoint's size, so that large totals are not rewritten too often.
  journal_limit_ = std::min(std::max(kUsualJournalBytes, 2 * checkpoint_bytes), share);
  const size_t log_bytes = std::min(kMaxLogBytes, share);
  return sql_->Script(fmt::format("PRAGMA wal_autocheckpoint = {}; PRAGMA journal_size_limit = {}",
                                  log_bytes / kPageBytes, 2 * log_bytes));
}

void Database::Close() {
  if (sql_) sql_->TidyOnClose();
  sql_.reset();
}

}  // namespace accelstat
