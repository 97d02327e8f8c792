#include "daemon/store/store.h"

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>

#include "daemon/store/disk_store.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr size_t kHistoryRowsInMemory = 65'536;
constexpr size_t kHistoryRowsOnDisk = 524'288;

absl::StatusOr<Fd> LockStateFolder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    return Invalid("{}: cannot make the state folder: {}", Printable(folder), error.message());
  Fd lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock) return SystemError("{}: cannot open the state folder", Printable(folder));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) return SystemError("{}: cannot lock", Printable(folder));
  return Error(absl::StatusCode::kAlreadyExists,
               "{}: another acceld keeps its state here; stop it, or give another --state",
               Printable(folder));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(Loop& loop, const std::string& folder) {
  return Open(loop, folder, {});
}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(Loop& loop, const std::string& folder,
                                                   Options options) {
  if (folder.empty()) {
    return std::make_unique<MemoryStore>(loop, std::move(options), History(kHistoryRowsInMemory));
  }
  ACCEL_ASSIGN(Fd lock, LockStateFolder(folder));
  const std::string path = std::filesystem::path(folder) / "state.db";
  absl::StatusOr<State> read = ReadState(path, kHistoryRowsOnDisk);
  const absl::Status status = read.status();
  State saved = std::move(read).value_or(State());
  History history(kHistoryRowsOnDisk, saved.history);
  auto store = std::make_unique<DiskStore>(loop, std::move(options), std::move(history),
                                           std::move(lock), path, std::move(saved));
  status.ok() ? store->Start() : store->GiveUp(status);
  return store;
}

}  // namespace accelstat
