#include "daemon/folders.h"

#include <sys/stat.h>

#include <filesystem>

#include "proto/base/default_paths.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

// With links resolved as far as they can be: a dead mount cannot be looked at.
std::string ResolvedPath(const std::string& given, bool last_too = true) {
  std::error_code error;
  std::filesystem::path path = std::filesystem::absolute(given, error).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  const std::filesystem::path whole = std::filesystem::weakly_canonical(path, error);
  if (!error && last_too) return whole;
  const std::filesystem::path parent = std::filesystem::weakly_canonical(path.parent_path(), error);
  return error ? path : parent / path.filename();
}

}  // namespace

Folders::~Folders() {
  for (auto path = made_.rbegin(); path != made_.rend(); ++path) rmdir(path->c_str());
}

absl::Status Folders::Make(const std::string& path, mode_t mode) {
  if (path.empty() || access(path.c_str(), F_OK) == 0 || errno != ENOENT) return absl::OkStatus();
  ACCEL_TRY(Make(std::filesystem::path(path).parent_path(), 0755));
  if (mkdir(path.c_str(), mode) != 0) return SystemError("{}: cannot create", Printable(path));
  chmod(path.c_str(), mode);  // A strict umask would shut other users out.
  made_.push_back(path);
  return absl::OkStatus();
}

absl::Status Folders::MakeUserFolder() {
  const std::string folder = UserFolder();
  ACCEL_TRY(Make(folder, 0700));
  struct stat info {};
  if (lstat(folder.c_str(), &info) != 0 || !S_ISDIR(info.st_mode) || info.st_uid != geteuid()) {
    return Error(absl::StatusCode::kPermissionDenied,
                 "{}: not a folder of yours; set XDG_RUNTIME_DIR, or give --mount and --socket",
                 Printable(folder));
  }
  return absl::OkStatus();
}

absl::Status Folders::Prepare(Config& config) {
  const bool root = geteuid() == 0;
  const bool default_mount = config.files == Config::Files::kEither;
  if (!root && (default_mount || config.socket.empty())) ACCEL_TRY(MakeUserFolder());
  if (default_mount) config.mount = root ? kSystemMount : UserMount();
  if (config.socket.empty()) config.socket = OwnSocket();
  if (config.files != Config::Files::kNone) {
    const bool plain = config.files == Config::Files::kPlain;
    config.mount = ResolvedPath(config.mount, !plain);
    for (const std::string& path : {config.socket, config.state}) {
      if (path.empty() || !(ResolvedPath(path) + "/").starts_with(config.mount + "/")) continue;
      return Invalid("{}: {}; put it elsewhere", Printable(path),
                     plain ? "the tree needs a folder of its own" : "the mount would hide it");
    }
    ACCEL_TRY(Make(config.mount, 0755));
  }
  return Make(std::filesystem::path(config.socket).parent_path(), 0755);
}

}  // namespace accelstat
