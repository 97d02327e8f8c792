#include "driver/sources/drm/descriptor_scan.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <climits>

#include "driver/host/kernel_files.h"

namespace accelstat {
namespace {

// Processes can share their descriptors, so one that has not run may still have new ones.
constexpr auto kListAgainAfter = std::chrono::seconds(60);

struct CloseFolder {
  void operator()(DIR* folder) const { closedir(folder); }
};
using OpenFolder = std::unique_ptr<DIR, CloseFolder>;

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

absl::StatusOr<std::shared_ptr<const ScanResult>> DescriptorScan::Latest(const DrmDevice& device,
                                                                         Clock::duration max_age) {
  const Clock::time_point asked = Clock::now();
  const std::lock_guard lock(mutex_);
  for (const auto& [name, number] : device.nodes) {
    if (!majors_.insert(major(number)).second) continue;
    processes_.clear();
    last_.reset();
  }
  if (last_ && asked - began_ < max_age) return last_;
  last_.reset();
  began_ = Clock::now();
  ACCEL_ASSIGN(ScanResult result, Scan());
  return last_ = std::make_shared<const ScanResult>(std::move(result));
}

// Listing them is much of an idle scan, and needless while none has come or gone. But a new process
// has its pid a moment before it is listed, so that takes two listings, and a later one now and
// then.
absl::Status DescriptorScan::ListPids() {
  const std::string turnover = procfs_.Turnover();
  if (turnover.empty() || std::exchange(turnover_, turnover) != turnover) listings_ = 0;
  if (listings_ >= 2 && round_ % 64 != 0) return absl::OkStatus();
  const OpenFolder root(opendir(procfs_.root().c_str()));
  if (!root) return SystemError("{}: cannot list", Printable(procfs_.root()));
  ++listings_;
  pids_.clear();
  while (const dirent* entry = readdir(root.get())) {
    if (const std::optional<pid_t> pid = ParseInteger<pid_t>(entry->d_name)) pids_.push_back(*pid);
  }
  return absl::OkStatus();
}

absl::StatusOr<ScanResult> DescriptorScan::Scan() {
  ScanResult result;
  ++round_;
  ACCEL_TRY(ListPids());
  for (const pid_t pid : pids_) {
    Seen& seen = processes_[pid];
    seen.round = round_;
    Visit(pid, seen);
    if (seen.denied) result.denied.insert(pid);
    result.over_limit |= seen.held.size() > kMaxDescriptorsOfProcess;
    result.held.insert(result.held.end(), seen.held.begin(), seen.held.end());
  }
  absl::erase_if(processes_, [this](const auto& entry) { return entry.second.round != round_; });
  return result;
}

void DescriptorScan::Visit(pid_t pid, Seen& seen) const {
  if (clockid_t clock{}; !seen.clock && procfs_.kind() == Procfs::Kind::kOurs &&
                         clock_getcpuclockid(pid, &clock) == 0) {
    seen.clock = clock;
  }
  const std::optional<uint64_t> cpu_ns = seen.clock ? ClockNs(*seen.clock) : std::nullopt;
  if (cpu_ns && cpu_ns == seen.cpu_ns && began_ < seen.list_again_at) return;

  const std::string folder = fmt::format("{}/{}", procfs_.root(), pid);
  std::vector<HeldNode> held;
  absl::StatusOr<size_t> count = List(pid, folder, held);
  // Once its first thread has ended, a process shows its descriptors only in the others.
  if (count.ok() && *count == 0) {
    const std::vector<std::string> threads = ListFolder(folder + "/task");
    for (size_t i = 0; threads.size() > 1 && i < threads.size() && count.value_or(0) == 0; ++i) {
      count = List(pid, folder + "/task/" + threads[i], held);
    }
  }
  seen.denied = absl::IsPermissionDenied(count.status());
  // Any other failure may pass, so what is known stays until the next scan.
  if (!count.ok() && !seen.denied) return;
  seen.held = std::move(held);
  seen.cpu_ns = cpu_ns;
  // Spread by pid, so that they do not all come due in one scan.
  seen.list_again_at = began_ + kListAgainAfter + kListAgainAfter * (pid % 64) / 64;
}

absl::StatusOr<size_t> DescriptorScan::List(pid_t pid, const std::string& folder,
                                            std::vector<HeldNode>& held) const {
  const OpenFolder fds(opendir((folder + "/fd").c_str()));
  if (!fds) return SystemError("cannot list");
  size_t count = 0, refused = 0;
  while (const dirent* entry = readdir(fds.get())) {
    if (entry->d_name[0] == '.') continue;
    ++count;
    HeldNode found;
    if (const std::optional<dev_t> node = NodeBehind(dirfd(fds.get()), entry->d_name)) {
      if (*node == 0 || !majors_.contains(major(*node))) continue;
      found.node = *node;
    } else {
      refused += errno == EACCES ? 1 : 0;
      if (procfs_.kind() == Procfs::Kind::kStandIn) {
        found.name = NodeNamedBy(dirfd(fds.get()), entry->d_name);
      }
      if (found.name.empty()) continue;
    }
    held.push_back({pid, folder, entry->d_name, found.node, found.name});
    if (held.size() > kMaxDescriptorsOfProcess) break;
  }
  // Listing the links takes one right, and following them another. One file alone may be refused
  // by its own file system.
  if (count > 0 && refused == count) return absl::PermissionDeniedError("cannot follow");
  return count;
}

}  // namespace accelstat
