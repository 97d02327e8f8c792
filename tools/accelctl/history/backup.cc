#include <sys/stat.h>

#include <filesystem>

#include "daemon/store/database.h"
#include "daemon/store/folder_lock.h"
#include "proto/base/file.h"
#include "proto/formats/json.h"
#include "tools/accelctl/command.h"

namespace accelstat {
namespace {

absl::Status CheckBackupPath(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) return Invalid("it is a folder; name a file");
  const std::string name = path.filename();
  const bool daemons_own =
      name == "lock" || name.starts_with("state.db-") || name == "state.db.new";
  if (IsInUse(path) || (daemons_own && IsInUse(path.parent_path() / "state.db"))) {
    return Invalid("a daemon is using it; name another file");
  }
  if (std::filesystem::exists(path.native() + "-wal", error)) {
    return Invalid("a -wal file beside it would be taken for its log; name another file");
  }
  return absl::OkStatus();
}

absl::Status FillDraft(const Fd& draft, const std::string& path, std::string_view image) {
  ACCEL_TRY(WriteAll(draft.get(), image));
  if (fsync(draft.get()) != 0) return SystemError("cannot sync");
  return At("the copy cannot be read back", ReadState(path).status());
}

// An earlier backup of that name stays until the new one is whole, and has been read back.
absl::Status SaveBackup(const std::filesystem::path& path, std::string_view image) {
  ACCEL_TRY(CheckBackupPath(path));
  std::string draft_path = path.parent_path() / ".accelstat-backup-XXXXXX";
  const Fd draft(mkstemp(draft_path.data()));
  if (!draft) return SystemError("cannot create");
  absl::Status status = FillDraft(draft, draft_path, image);
  if (status.ok() && rename(draft_path.c_str(), path.c_str()) != 0) {
    status = SystemError("cannot replace");
  }
  if (!status.ok()) unlink(draft_path.c_str());
  return status.ok() ? SyncPath(path.parent_path()) : status;
}

absl::Status WriteBackup(const std::string& file, std::string_view image) {
  std::error_code error;
  if (file == "-" || std::filesystem::is_other(file, error)) return WriteFile(file, image);
  const auto path =
      std::filesystem::weakly_canonical(std::filesystem::absolute(file, error), error);
  return At(Printable(file), error ? Invalid("{}", error.message()) : SaveBackup(path, image));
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
    ACCEL_ASSIGN(const std::string image, client.Backup());
    ACCEL_TRY(WriteBackup(*file, image));
    if (globals.json) fmt::print("{{\"file\":{},\"bytes\":{}}}\n", JsonString(*file), image.size());
    return 0;
  };
}

}  // namespace accelstat
