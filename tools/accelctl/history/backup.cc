#include <absl/cleanup/cleanup.h>
#include <sys/stat.h>

#include <filesystem>

#include "daemon/store/folder_lock.h"
#include "daemon/store/usage_table.h"
#include "proto/base/file.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {
namespace {

absl::Status CheckBackupPath(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) return Invalid("it is a folder; name a file");
  const std::string name = path.filename();
  const bool daemons_own = name == "lock" || name.starts_with("state.db-") ||
                           name == "state.db.new" || name == "state.db.next";
  if (IsInUse(path) || (daemons_own && IsInUse(path.parent_path() / "state.db"))) {
    return Invalid("a daemon is using it; name another file");
  }
  if (std::filesystem::exists(path.native() + "-wal", error)) {
    return Invalid("a -wal file beside it would be taken for its log; name another file");
  }
  return absl::OkStatus();
}

// Returns the size.
absl::StatusOr<uint64_t> Download(Client& client, const std::string& path, bool recover = false) {
  ACCEL_ASSIGN(FileWriter file, FileWriter::Create(path));
  accel::v1::Request request;
  request.mutable_backup()->set_recover(recover);
  uint64_t bytes = 0;
  ACCEL_TRY(client.Stream(request, [&](const accel::v1::Response& page) {
    bytes += page.file().text().size();
    file.Write(page.file().text());
    return file.Flush();
  }));
  ACCEL_TRY(file.Close());
  return bytes;
}

// This reads every page, and the checksum of every row of usage.
absl::Status CheckCopy(const std::string& path) {
  ACCEL_ASSIGN(const auto sql, Sql::OpenFile(path, false));
  ACCEL_TRY(CheckPages(*sql));
  ACCEL_TRY(CheckGaps(*sql));
  return ReadUsage(*sql, 0, INT64_MAX, [](const UsageRow&) {});
}

// An earlier backup of that name stays until the new one is whole, and has been read back.
absl::StatusOr<uint64_t> SaveBackup(Client& client, const std::filesystem::path& path) {
  ACCEL_TRY(CheckBackupPath(path));
  std::string draft = path.parent_path() / ".accelstat-backup-XXXXXX";
  if (!Fd(mkstemp(draft.data()))) return SystemError("cannot create");
  const absl::Cleanup remove_draft = [&draft] { unlink(draft.c_str()); };
  ACCEL_ASSIGN(uint64_t bytes, Download(client, draft));
  absl::Status checked = CheckCopy(draft);
  if (absl::IsDataLoss(checked)) {
    Warn("the state is damaged, so the daemon recovers it; reports show what is lost as a gap");
    ACCEL_ASSIGN(bytes, Download(client, draft, true));
    checked = CheckCopy(draft);
  }
  ACCEL_TRY(At("the copy", checked));
  ACCEL_TRY(SyncPath(draft));
  if (rename(draft.c_str(), path.c_str()) != 0) return SystemError("cannot replace");
  ACCEL_TRY(SyncPath(path.parent_path()));
  return bytes;
}

absl::StatusOr<uint64_t> WriteBackup(Client& client, const std::string& file) {
  std::error_code error;
  if (file == "-" || std::filesystem::is_other(file, error)) return Download(client, file);
  const auto path =
      std::filesystem::weakly_canonical(std::filesystem::absolute(file, error), error);
  absl::StatusOr<uint64_t> bytes =
      error ? Invalid("{}", error.message()) : SaveBackup(client, path);
  ACCEL_TRY(At(Printable(file), bytes.status()));
  return bytes;
}

}  // namespace

Run DeclareBackup(Options& options) {
  const auto file = std::make_shared<std::string>();
  options.Text("file", "FILE", *file, "Where to write; - is standard output");
  return [file](const Globals& globals) -> absl::StatusOr<int> {
    if (globals.device) return WrongUsage("a backup holds all devices; leave out --device");
    if (*file == "-" && (globals.json || isatty(STDOUT_FILENO) != 0)) {
      return WrongUsage("a backup is binary: name a file, or redirect it and leave out --json");
    }
    ACCEL_ASSIGN(Client client, globals.Connect());
    ACCEL_ASSIGN(const uint64_t bytes, WriteBackup(client, *file));
    if (globals.json) PrintJson({{"file", *file}, {"bytes", bytes}});
    return 0;
  };
}

}  // namespace accelstat
