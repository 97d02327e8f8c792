#include "driver/sources/drm/descriptor_list.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <climits>

#include "driver/host/kernel_files.h"

namespace accelstat {
namespace {

constexpr size_t kDescriptorsInSlice = 1024;
constexpr size_t kWorkOfOpeningFolder = 8;

// The number of a character device, 0 for any other file, or nothing with errno set.
std::optional<dev_t> NodeBehind(int folder, const char* link) {
  struct statx file {};
  // Without the flag, a file on a hung mount would block, and so could one on our own.
  if (statx(folder, link, AT_STATX_DONT_SYNC, STATX_TYPE, &file) != 0) return std::nullopt;
  return S_ISCHR(file.stx_mode) ? makedev(file.stx_rdev_major, file.stx_rdev_minor) : 0;
}

// "renderD128" for a link to /dev/dri/renderD128, or else empty.
std::string NodeNamedBy(int folder, const char* link) {
  char text[PATH_MAX];
  const ssize_t length = readlinkat(folder, link, text, sizeof text);
  const std::string target(text, static_cast<size_t>(std::max<ssize_t>(length, 0)));
  const bool is_node = target.starts_with("/dev/dri/") || target.starts_with("/dev/accel/");
  return is_node ? LastComponent(target) : "";
}

}  // namespace

bool HeldNode::IsOf(const DrmDevice& device) const {
  return std::ranges::any_of(device.nodes, [this](const auto& entry) {
    return name.empty() ? entry.second == node : entry.first == name;
  });
}

bool HeldNode::StillHeld() const {
  return !name.empty() || NodeBehind(AT_FDCWD, (folder + "/fd/" + fd).c_str()) == node;
}

DescriptorList::DescriptorList(const Procfs& procfs, pid_t pid)
    : kind_(procfs.kind()),
      pid_(pid),
      folder_(fmt::format("{}/{}", procfs.root(), pid)),
      tables_{folder_} {}

size_t DescriptorList::ListSlice(const std::set<uint32_t>& majors) {
  const bool is_first = tables_.back() == folder_;
  size_t work = kWorkOfOpeningFolder;
  if (const OpenFolder fds{opendir((tables_.back() + "/fd").c_str())}) {
    if (offset_ != 0) seekdir(fds.get(), offset_);
    while (const dirent* entry = readdir(fds.get())) {
      if (entry->d_name[0] != '.') Look(dirfd(fds.get()), entry->d_name, majors);
      if (held_.size() > kMaxDescriptorsOfProcess) break;
      offset_ = entry->d_off;
      if (++work == kDescriptorsInSlice) return work;
    }
  } else if (is_first) {
    status_ = SystemError("cannot list");
  }
  tables_.pop_back();
  offset_ = 0;
  // Listing the links takes one right, and following them another. One file alone may be refused
  // by its own file system.
  if (count_ > 0 && refused_ == count_) status_ = absl::PermissionDeniedError("cannot follow");
  if (is_first && status_.ok()) work += AddTablesOfThreads();
  return work;
}

void DescriptorList::Look(int folder, const char* fd, const std::set<uint32_t>& majors) {
  ++count_;
  if (const std::optional<dev_t> node = NodeBehind(folder, fd)) {
    if (*node != 0 && majors.contains(major(*node)))
      held_.push_back({pid_, tables_.back(), fd, *node});
    return;
  }
  refused_ += errno == EACCES ? 1 : 0;
  const std::string name = kind_ == Procfs::Kind::kStandIn ? NodeNamedBy(folder, fd) : "";
  if (!name.empty()) held_.push_back({pid_, tables_.back(), fd, 0, name});
}

// A thread may have a table of its own. And once its first thread has ended, a process shows its
// descriptors only in the others.
size_t DescriptorList::AddTablesOfThreads() {
  const std::string tasks = folder_ + "/task";
  // A folder has two links, and one for each folder in it.
  if (struct stat info{};
      stat(tasks.c_str(), &info) != 0 || (kind_ != Procfs::Kind::kStandIn && info.st_nlink <= 3))
    return 0;
  const std::vector<std::string> threads = ListFolder(tasks);
  pid_t last_added = pid_;
  for (const std::string& name : threads) {
    const pid_t thread = ParseInteger<pid_t>(name).value_or(pid_);
    const bool stands_in = count_ == 0 && tables_.empty();
    if (thread == pid_ ||
        (!stands_in && (ShareTable(pid_, thread) || ShareTable(last_added, thread))))
      continue;
    tables_.push_back(fmt::format("{}/{}", tasks, name));
    last_added = thread;
  }
  return threads.size();
}

// Where the kernel cannot be asked they are taken to, or each table would be listed many times.
bool DescriptorList::ShareTable(pid_t one, pid_t other) const {
  if (kind_ != Procfs::Kind::kOurs) return kind_ == Procfs::Kind::kForeign;
  return syscall(SYS_kcmp, one, other, KCMP_FILES, 0, 0) <= 0;
}

}  // namespace accelstat
