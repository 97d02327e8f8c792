#include "tools/accelctl/history/saved_history.h"

#include <filesystem>

#include "daemon/store/folder_lock.h"
#include "daemon/store/history_query.h"
#include "daemon/store/recovery.h"
#include "proto/base/file.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

absl::StatusOr<FoundState> ReadStoppedState(const std::string& database) {
  if (access(database.c_str(), R_OK) != 0) return SystemError("cannot read");
  if (std::error_code error; !std::filesystem::is_regular_file(database, error)) {
    return Invalid("it is not a file; a state cannot be read from a pipe");
  }
  absl::Status in_use = absl::FailedPreconditionError(
      "a daemon is using it; leave out --state to ask that daemon, or read a copy from 'accelctl "
      "backup'");
  if (IsInUse(database)) return in_use;
  ACCEL_ASSIGN(FoundState found, ReadOrSalvageState(database, {}));
  if (IsInUse(database)) return in_use;
  if (found.damage.empty() || !found.state.history.empty()) return found;
  return Error(absl::StatusCode::kDataLoss, "it is not a state, or is too damaged to read: {}",
               found.damage);
}

}  // namespace

absl::StatusOr<SavedAnswer> QuerySavedHistory(const std::string& path,
                                              std::optional<uint32_t> device,
                                              accel::v1::HistoryRequest request) {
  std::error_code error;
  std::filesystem::path database = path;
  if (std::filesystem::is_directory(database, error)) database /= "state.db";
  // The log lies beside the file, and not beside a link to it.
  const std::filesystem::path real = std::filesystem::canonical(database, error);
  const absl::StatusOr<FoundState> found = ReadStoppedState(error ? database : real);
  ACCEL_TRY(At(Printable(database.native()), found.status()));

  const std::vector<uint32_t> slots = found->state.ServedSlots();
  if (device && *device >= slots.size()) {
    return Invalid("{}: there is no device {}; it has {}", Printable(path), *device, slots.size());
  }
  HistoryQuery query(found->state.history, SlotChoice::Of(slots, device), std::move(request),
                     std::time(nullptr), found->state.recoveries);
  std::optional<absl::StatusOr<accel::v1::History>> answer;
  while (!answer) answer = query.Step();
  ACCEL_TRY(answer->status());
  return SavedAnswer{**std::move(answer), found->damage};
}

}  // namespace accelstat
