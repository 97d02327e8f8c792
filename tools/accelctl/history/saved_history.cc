#include "tools/accelctl/history/saved_history.h"

#include <unistd.h>

#include <filesystem>

#include "daemon/bills/bill.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

absl::Status CheckNotInUse(const std::string& database) {
  if (!IsInUse(database)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "a daemon is using it; leave out --state to ask that daemon, or read a copy from 'accelctl "
      "backup'");
}

absl::Status QueryStoppedState(const std::string& database, std::optional<uint32_t> device,
                               const accel::v1::HistoryRequest& request,
                               const OnHistoryPage& on_page) {
  if (access(database.c_str(), R_OK) != 0) return SystemError("cannot read");
  if (std::error_code error; !std::filesystem::is_regular_file(database, error)) {
    return Invalid("it is not a file; a state cannot be read from a pipe");
  }
  ACCEL_TRY(CheckNotInUse(database));
  const auto history = std::make_shared<History>();
  ACCEL_ASSIGN(DeviceRecords records, history->LoadReadOnly(database));
  if (records.empty() && !history->damage().empty()) {
    return Error(absl::StatusCode::kDataLoss, "it is not a state, or is too damaged to read: {}",
                 history->damage());
  }
  ACCEL_ASSIGN(BillScope scope, BillScope::Of(std::move(records), device, request.device_id(),
                                              false, std::time(nullptr)));

  // Whoever can read the file can read every name in it.
  Bill bill(history, std::move(scope), request, {.admin = true});
  for (bool more = true; more;) {
    accel::v1::History page;
    ACCEL_ASSIGN(more, bill.NextPage(page));
    on_page(page, !more);
  }
  ACCEL_TRY(CheckNotInUse(database));
  if (history->damage().empty()) return absl::OkStatus();
  return Error(absl::StatusCode::kDataLoss, "damaged: {}; the report has what could be read",
               history->damage());
}

}  // namespace

absl::Status QuerySavedHistory(const std::string& path, std::optional<uint32_t> device,
                               const accel::v1::HistoryRequest& request,
                               const OnHistoryPage& on_page) {
  std::error_code error;
  std::filesystem::path database = path;
  if (std::filesystem::is_directory(database, error)) database /= "state.db";
  // The log lies beside the file, and not beside a link to it.
  const std::filesystem::path real = std::filesystem::canonical(database, error);
  return At(Printable(database.native()),
            QueryStoppedState(error ? database : real, device, request, on_page));
}

}  // namespace accelstat
