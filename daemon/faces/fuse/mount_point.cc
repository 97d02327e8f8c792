#include "daemon/faces/fuse/mount_point.h"

#include <mntent.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "proto/base/text.h"

namespace accelstat {
namespace {

bool HasOurMount(const std::string& path) {
  FILE* table = setmntent("/proc/self/mounts", "re");
  if (table == nullptr) return false;
  bool ours = false;
  while (const mntent* entry = getmntent(table)) {
    if (entry->mnt_dir == path) ours = entry->mnt_type == fmt::format("fuse.{}", kFileSystemName);
  }
  endmntent(table);
  return ours;
}

template <typename Action>
bool SucceedsInChild(const Action& action) {
  const pid_t child = fork();
  if (child == 0) _exit(action() ? 0 : 1);
  int status = 1;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

// Checks from a child process with a time limit, since a stopped daemon would block the check.
bool IsDead(const std::string& path) {
  return SucceedsInChild([&path] {
    alarm(2);
    struct statfs ignored {};
    return statfs(path.c_str(), &ignored) != 0 && (errno == ENOTCONN || errno == ECONNABORTED);
  });
}

bool Unmount(const std::string& path) {
  return umount2(path.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW) == 0 || SucceedsInChild([&path] {
           return execlp("fusermount3", "fusermount3", "-uqz", "--", path.c_str(), nullptr) == 0;
         });
}

}  // namespace

absl::Status RemoveDeadMount(const std::string& path) {
  while (HasOurMount(path)) {
    if (!IsDead(path)) {
      return Error(absl::StatusCode::kAlreadyExists,
                   "{}: another acceld is running there; stop it, or give --mount and --socket",
                   Printable(path));
    }
    if (!Unmount(path)) {
      return Error(absl::StatusCode::kPermissionDenied,
                   "{0}: cannot remove the mount of a dead acceld; run 'sudo umount -l {0}'",
                   Printable(path));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckMountPoint(const std::string& path) {
  std::error_code error;
  const std::filesystem::directory_iterator contents(path, error);
  if (error) return Invalid("{}: cannot mount there: {}", Printable(path), error.message());
  if (contents != std::filesystem::directory_iterator()) {
    return Invalid("{}: not empty, and a mount would hide its files; choose an empty folder",
                   Printable(path));
  }
  return absl::OkStatus();
}

}  // namespace accelstat
