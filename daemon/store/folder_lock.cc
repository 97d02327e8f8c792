#include "daemon/store/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "proto/base/text.h"

namespace accelstat {
namespace {

bool TryLock(const Fd& file, int16_t type) {
  struct flock whole = {.l_type = type};
  return fcntl(file.get(), F_OFD_SETLK, &whole) == 0;
}

bool HasWriteLock(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct flock whole = {.l_type = F_RDLCK};
  return file && fcntl(file.get(), F_OFD_GETLK, &whole) == 0 && whole.l_type == F_WRLCK;
}

absl::StatusOr<Fd> TakeLockFile(const std::string& path) {
  for (int attempt = 0; attempt < 2; ++attempt) {
    Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    if (!file) break;
    if (TryLock(file, F_WRLCK)) return file;
    if (errno != EAGAIN || HasWriteLock(path)) break;
    // A mere reader has locked the file. Replace it with one that only we can open.
    unlink(path.c_str());
  }
  return SystemError("cannot lock {}", Printable(path));
}

}  // namespace

absl::StatusOr<FolderLock> LockStateFolder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    return Invalid("{}: cannot make the state folder: {}", Printable(folder), error.message());
  }
  FolderLock lock{Fd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC))};
  if (!lock.folder) return SystemError("{}: cannot open the state folder", Printable(folder));
  const std::string path = std::filesystem::path(folder) / "lock";
  absl::StatusOr<Fd> file = TakeLockFile(path);
  if (!file.ok() && HasWriteLock(path)) {
    return Error(absl::StatusCode::kAlreadyExists,
                 "{}: another acceld keeps its state here; stop it, or give another --state",
                 Printable(folder));
  }
  // The folder's flock is enough when the disk is too full to make the lock file.
  if (flock(lock.folder.get(), LOCK_EX | LOCK_NB) != 0) lock.status = file.status();
  if (file.ok()) lock.file = *std::move(file);
  return lock;
}

bool FolderLock::IsStillIn(const std::string& folder_path) const {
  const std::string path = file ? folder_path + "/lock" : folder_path;
  struct stat held {
  }, named{};
  return fstat((file ? file : folder).get(), &held) == 0 && stat(path.c_str(), &named) == 0 &&
         held.st_ino == named.st_ino;
}

bool IsInUse(const std::string& database) {
  const std::filesystem::path path = database;
  return HasWriteLock(path) ||
         (path.filename() == "state.db" && HasWriteLock(path.parent_path() / "lock"));
}

Fd GuardDatabase(const std::string& path) {
  Fd file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!TryLock(file, F_WRLCK)) TryLock(file, F_RDLCK);
  return file;
}

}  // namespace accelstat
