#include "tools/accelctl/history/saved_history.h"

#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>

#include "daemon/bills/bill.h"
#include "daemon/fleet/fleet_books.h"
#include "daemon/fleet/fleet_schema.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr size_t kMostStates = 4096;

absl::Status CheckNotInUse(const std::string& database) {
  if (!IsInUse(database)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "a daemon is using it; leave out --state to ask that daemon, or read a copy from 'accelctl "
      "backup'");
}

absl::StatusOr<SavedState> OpenStoppedState(const std::string& path) {
  // The log lies beside the file, and not beside a link to it.
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(path, error);
  SavedState state{error ? path : real.native(), std::make_shared<History>()};
  if (access(state.path.c_str(), R_OK) != 0) return SystemError("cannot read");
  if (!std::filesystem::is_regular_file(state.path, error)) {
    return Invalid("it is not a file; a state cannot be read from a pipe");
  }
  ACCEL_TRY(CheckNotInUse(state.path));
  ACCEL_ASSIGN(state.records, state.history->LoadReadOnly(state.path));
  if (!state.records.empty() || state.history->damage().empty()) return state;
  return Error(absl::StatusCode::kDataLoss, "it is not a state, or is too damaged to read: {}",
               state.history->damage());
}

absl::Status CheckAfterReading(const SavedState& state) {
  ACCEL_TRY(CheckNotInUse(state.path));
  if (state.history->damage().empty()) return absl::OkStatus();
  return Error(absl::StatusCode::kDataLoss, "damaged: {}; the report has what could be read",
               state.history->damage());
}

}  // namespace

std::vector<std::string> StateFilesOf(const std::vector<std::string>& paths) {
  namespace fs = std::filesystem;
  std::vector<std::string> files;
  std::error_code error;
  for (const fs::path path : paths) {
    std::set<std::string> inside;
    const bool is_folder = fs::is_directory(path, error);
    if (is_folder && !fs::exists(path / "state.db", error)) {
      for (const fs::path& entry : fs::directory_iterator(path, error)) {
        if (fs::exists(entry / "state.db", error)) inside.insert(entry / "state.db");
        if (Lower(entry.extension().native()) == ".db" && !fs::is_directory(entry, error))
          inside.insert(entry);
      }
    }
    if (inside.empty()) inside = {is_folder ? path / "state.db" : path};
    files.insert(files.end(), inside.begin(), inside.end());
  }
  return files;
}

absl::StatusOr<SavedHistory> SavedHistory::OfStates(const std::vector<std::string>& paths) {
  const std::vector<std::string> files = StateFilesOf(paths);
  if (files.size() > kMostStates)
    return Invalid("more than the limit of {} states; use a fleet's server", kMostStates);
  // Each keeps some files open.
  if (rlimit open_files{}; getrlimit(RLIMIT_NOFILE, &open_files) == 0) {
    open_files.rlim_cur = open_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &open_files);
  }
  SavedHistory saved;
  for (const std::string& file : files) {
    absl::StatusOr<SavedState> state = OpenStoppedState(file);
    ACCEL_TRY(At(Printable(file), state.status()));
    saved.states_.push_back(*std::move(state));
  }
  return saved;
}

absl::StatusOr<SavedHistory> SavedHistory::OfFleet(const std::string& url) {
  SavedHistory saved;
  ACCEL_ASSIGN(saved.server_, ReadFleet(url));
  return saved;
}

absl::StatusOr<std::unique_ptr<Books>> SavedHistory::BooksFor(const ManyHostsRequest& request) {
  if (server_) return std::make_unique<FleetBooks>(*server_, request);
  if (states_.size() > 1) return std::make_unique<SeveralStates>(states_, request);
  BillScope scope = BillScope::Of(states_[0].records, std::time(nullptr));
  ACCEL_TRY(scope.Choose(request.device, request.history.device_id(), false));
  // Whoever can read the file can read every name in it.
  return std::make_unique<StateBooks>(states_[0].history, std::move(scope), request.history,
                                      Viewer{.admin = true});
}

absl::Status SavedHistory::Ask(const ManyHostsRequest& request, const OnHistoryPage& on_page) {
  const absl::Status status = [&]() -> absl::Status {
    ACCEL_ASSIGN(std::unique_ptr<Books> books, BooksFor(request));
    Bill bill(std::move(books), request.history);
    for (bool more = true; more;) {
      accel::v1::History page;
      ACCEL_ASSIGN(more, bill.NextPage(page));
      on_page(page, !more);
    }
    return absl::OkStatus();
  }();
  ACCEL_TRY(states_.size() == 1 ? At(Printable(states_[0].path), status) : status);
  for (const SavedState& state : states_)
    ACCEL_TRY(At(Printable(state.path), CheckAfterReading(state)));
  return absl::OkStatus();
}

}  // namespace accelstat
