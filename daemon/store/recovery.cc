#include "daemon/store/recovery.h"

#include <fcntl.h>

#include <filesystem>

#include "daemon/store/database.h"
#include "daemon/store/tables.h"
#include "proto/base/file.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

namespace fs = std::filesystem;

constexpr size_t kFirstPageBytes = 4096;

// SQLite reads nothing without its first page, which lists the tables. But each table starts on the
// same page in every state, so a new database's first page will do.
absl::Status GraftFirstPage(const fs::path& database) {
  ACCEL_ASSIGN(std::string page, StateImage({}));
  page.resize(kFirstPageBytes);
  std::fill_n(&page[28], 4, '\0');  // The number of pages: 0 has SQLite go by the file's size.
  const Fd file(open(database.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  return file ? WriteAll(file.get(), page) : SystemError("cannot write");
}

absl::StatusOr<State> SalvageCopy(const std::string& path, const fs::path& copy,
                                  const StateLimits& limits) {
  for (const char* suffix : {"", "-wal"}) {
    std::error_code error;
    if (!fs::is_regular_file(path + suffix, error)) continue;
    const std::string target = copy.native() + suffix;
    fs::copy_file(path + suffix, target, error);
    if (!error) fs::permissions(target, fs::perms::owner_read | fs::perms::owner_write, error);
    if (error) return Error(absl::StatusCode::kUnavailable, "cannot copy: {}", error.message());
  }
  ACCEL_TRY(GraftFirstPage(copy));
  const absl::StatusOr<std::unique_ptr<Sql>> sql = Sql::Open(copy, Sql::Mode::kRead);
  if (absl::IsDataLoss(sql.status())) return State();
  ACCEL_TRY(sql.status());
  // With this, SQLite also reads a file that is shorter than its log says.
  (*sql)->Script("PRAGMA writable_schema = ON").IgnoreError();
  return SalvageTables(**sql, limits);
}

absl::StatusOr<State> Salvage(const std::string& path, const StateLimits& limits) {
  // A container may have no place to write but the state's own folder.
  const char* given = std::getenv("TMPDIR");
  for (const fs::path& place : {fs::path(given ? given : "/tmp"), fs::path(path).parent_path()}) {
    std::string folder = place / "accelstat-salvage-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) continue;
    absl::StatusOr<State> state = SalvageCopy(path, fs::path(folder) / "state.db", limits);
    std::error_code ignored;
    fs::remove_all(folder, ignored);
    return state;
  }
  return SystemError("cannot make a temporary folder");
}

}  // namespace

absl::StatusOr<FoundState> ReadOrSalvageState(const std::string& path, const StateLimits& limits) {
  absl::StatusOr<State> state = ReadState(path, limits);
  if (state.ok()) return FoundState{*std::move(state)};
  if (!absl::IsDataLoss(state.status())) return state.status();
  const std::string damage = PrintableWithin(Message(state.status()), 256);
  state = Salvage(path, limits);
  ACCEL_TRY(At(fmt::format("damaged ({}), and it cannot be recovered", damage), state.status()));
  for (auto& [slot, device] : state->devices) ++device.incidents.gaps;
  return FoundState{*std::move(state), damage};
}

}  // namespace accelstat
