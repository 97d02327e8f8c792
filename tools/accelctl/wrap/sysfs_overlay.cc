#include "tools/accelctl/wrap/sysfs_overlay.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>

#include "proto/base/file.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

namespace fs = std::filesystem;

constexpr unsigned long kCoverFlags = MS_NOSUID | MS_NODEV | MS_NOEXEC;

absl::Status Unshare(bool root) {
  const uid_t uid = geteuid();
  const gid_t gid = getegid();
  if (unshare(CLONE_NEWNS | (root ? 0 : CLONE_NEWUSER)) != 0) {
    return SystemError("cannot make a {} namespace", root ? "mount" : "user");
  }
  if (!root) {
    ACCEL_TRY(WriteFile("/proc/self/setgroups", "deny"));
    ACCEL_TRY(WriteFile("/proc/self/uid_map", fmt::format("{0} {0} 1", uid)));
    ACCEL_TRY(WriteFile("/proc/self/gid_map", fmt::format("{0} {0} 1", gid)));
  }
  // The host's later mounts still reach us, and none of ours reach it.
  if (mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) {
    return SystemError("cannot separate the mounts from the host's");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SysfsOverlay> SysfsOverlay::Enter() {
  if (access("/sys", F_OK) != 0) return SystemError("/sys");
  const bool root = geteuid() == 0;
  const absl::Status status = Unshare(root);
  if (status.ok()) return SysfsOverlay();
  return Error(status.code(), "{}. {}", Message(status),
               root ? "Root needs CAP_SYS_ADMIN; give a container --cap-add SYS_ADMIN"
                    : "Run as root, or allow user namespaces: see the sysctls "
                      "user.max_user_namespaces, kernel.unprivileged_userns_clone and "
                      "kernel.apparmor_restrict_unprivileged_userns");
}

absl::Status SysfsOverlay::Cover(const Path& folder) {
  if (mount("accelstat", folder.c_str(), "tmpfs", kCoverFlags, "mode=755") != 0) {
    return SystemError("{}: cannot mount a tmpfs", Printable(folder.native()));
  }
  covers_.push_back(folder);
  return absl::OkStatus();
}

absl::Status SysfsOverlay::CoverAndKeepEntries(const Path& folder) {
  const Fd original(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!original) return SystemError("{}: cannot open", Printable(folder.native()));
  ACCEL_TRY(Cover(folder));
  std::error_code error;
  for (fs::directory_iterator entry(fmt::format("/proc/self/fd/{}", original.get()), error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const Path path = folder / entry->path().filename();
    std::error_code not_a_link;
    const Path target = fs::read_symlink(entry->path(), not_a_link);
    ACCEL_TRY(not_a_link ? Bind(entry->path(), path) : AddLink(target, path));
  }
  if (error) return Invalid("{}: cannot list: {}", Printable(folder.native()), error.message());
  return absl::OkStatus();
}

absl::Status SysfsOverlay::AddFolder(const Path& path) {
  if (struct stat info{}; lstat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode)) {
    return Cover(path);
  }
  ACCEL_TRY(MakeWritable(path.parent_path()));
  unlink(path.c_str());  // Our copy of the link to a real device, if there is one.
  if (mkdir(path.c_str(), 0755) != 0) return SystemError("{}: cannot create", path.native());
  return Cover(path);
}

absl::Status SysfsOverlay::MakeWritable(const Path& folder) {
  if (std::ranges::count(covers_, folder) > 0) return absl::OkStatus();
  return access(folder.c_str(), F_OK) == 0 ? CoverAndKeepEntries(folder) : AddFolder(folder);
}

absl::Status SysfsOverlay::ShowFolder(const Path& source, const Path& path) {
  // Opened first: under another exec, the new folder may hide the way to it.
  const Fd folder(open(source.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!folder) return SystemError("{}: cannot open", Printable(source.native()));
  ACCEL_TRY(AddScratchFolder(path));
  const std::string opened = fmt::format("/proc/self/fd/{}", folder.get());
  if (mount(opened.c_str(), path.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0)
    return absl::OkStatus();
  return SystemError("{}: cannot bind", Printable(path.native()));
}

absl::Status SysfsOverlay::AddScratchFolder(const Path& path) {
  ACCEL_TRY(AddFolder(path));
  covers_.pop_back();
  return absl::OkStatus();
}

absl::Status SysfsOverlay::Bind(const Path& source, const Path& path) {
  struct stat info {};
  if (stat(source.c_str(), &info) != 0) return SystemError("{}", Printable(source.native()));
  const int made =
      S_ISDIR(info.st_mode) ? mkdir(path.c_str(), 0755) : mknod(path.c_str(), S_IFREG | 0444, 0);
  if (made == 0 && mount(source.c_str(), path.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0) {
    return absl::OkStatus();
  }
  return SystemError("{}: cannot bind", Printable(path.native()));
}

absl::Status SysfsOverlay::AddLink(const Path& target, const Path& path) {
  if (symlink(target.c_str(), path.c_str()) == 0) return absl::OkStatus();
  return SystemError("{}: cannot make a link", Printable(path.native()));
}

absl::Status SysfsOverlay::Finish() {
  for (const Path& folder : covers_) {
    const unsigned long flags = MS_REMOUNT | MS_BIND | MS_RDONLY | kCoverFlags;
    if (mount(nullptr, folder.c_str(), nullptr, flags, nullptr) != 0) {
      return SystemError("{}: cannot make it read-only", Printable(folder.native()));
    }
  }
  // Re-enter a working folder in /sys, which would otherwise stay hidden under the tmpfs.
  std::error_code ignored;
  const Path here = fs::current_path(ignored);
  if (here.native().starts_with("/sys")) fs::current_path(here, ignored);
  return absl::OkStatus();
}

}  // namespace accelstat
