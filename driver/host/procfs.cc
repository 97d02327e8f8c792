#include "driver/host/procfs.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>

#include "driver/host/kernel_files.h"
#include "proto/base/byte_window.h"
#include "proto/base/fd.h"
#include "proto/formats/recording.h"

namespace accelstat {
namespace {

constexpr size_t kMaxAncestors = 256;
constexpr size_t kMaxCommandBytes = 64;

// The value of a line of /proc/PID/status, or empty.
std::string_view StatusValue(std::string_view status, std::string_view key) {
  for (const std::string_view line : Split(status, '\n')) {
    if (line.starts_with(key)) return Trim(line.substr(key.size()));
  }
  return {};
}

template <typename Number>
std::optional<Number> FirstNumber(std::string_view text) {
  return ParseInteger<Number>(text.substr(0, text.find_first_of(" \t")));
}

// Field 22. The second is the command, which may hold blanks and brackets of its own.
uint64_t StartOf(std::string_view stat) {
  const std::vector<std::string_view> fields = Split(stat.substr(stat.rfind(')') + 1), ' ');
  return fields.size() > 20 ? ParseInteger<uint64_t>(fields[20]).value_or(0) : 0;
}

Procfs::Kind KindOfProcfs(const std::string& root) {
  // In another namespace's procfs, the link is there but may lead nowhere.
  if (struct stat link{}; lstat((root + "/self").c_str(), &link) != 0)
    return Procfs::Kind::kStandIn;
  // NSpid lists our pid in each namespace from that of the procfs down to our own.
  const std::string status = ReadKernelText(root + "/self/status").value_or("");
  std::string_view pids = StatusValue(status, "NSpid:");
  if (pids.empty()) pids = StatusValue(status, "Pid:");
  return pids == std::to_string(getpid()) ? Procfs::Kind::kOurs : Procfs::Kind::kForeign;
}

// The user who made the outermost user namespace between this one and ours, or 0 if it is ours.
uid_t MakerOfNamespace(Fd inner) {
  uid_t maker = 0;
  while (Fd outer{ioctl(inner.get(), NS_GET_PARENT)}) {
    if (ioctl(inner.get(), NS_GET_OWNER_UID, &maker) != 0) return 0;
    inner = std::move(outer);
  }
  return maker;
}

// Each line of a uid_map is: the first uid inside, the first outside, and how many.
bool MapsAlone(std::string_view uid_map, uid_t outside) {
  return std::ranges::any_of(Split(uid_map, '\n'), [outside](std::string_view line) {
    std::vector<std::string_view> words = Split(line, ' ');
    std::erase(words, "");
    return words.size() == 3 && ParseInteger<uid_t>(words[1]) == outside && words[2] == "1";
  });
}

}  // namespace

Procfs::Procfs(std::string root, std::shared_ptr<const JobKinds> job_kinds)
    : root_(std::move(root)), kind_(KindOfProcfs(root_)), job_kinds_(std::move(job_kinds)) {}

uint64_t Procfs::BootId() const {
  const std::string id = ReadKernelText(root_ + "/sys/kernel/random/boot_id").value_or("");
  return ExtendCrc(0, AsBytes(id));
}

// The end of loadavg: how many tasks there are, and the last pid that was given out.
std::string Procfs::Turnover() const {
  const std::string path = root_ + "/loadavg";
  // In a container the file may be an imitation, which lags or stays at 0.
  struct statfs where {};
  if (kind_ != Kind::kOurs || statfs(path.c_str(), &where) != 0 ||
      where.f_type != PROC_SUPER_MAGIC) {
    return "";
  }
  const std::string text = ReadKernelText(path).value_or("");
  return text.ends_with(" 0") ? "" : text.substr(text.find('/') + 1);
}

// Process 1 always exists. Looking for it also honours the mount's gid= and our capabilities.
bool Procfs::HidesProcesses() const {
  return kind_ != Kind::kStandIn && !PathExists(root_ + "/1/stat");
}

std::optional<std::string> Procfs::Read(pid_t pid, std::string_view file) const {
  return ReadKernelText(fmt::format("{}/{}/{}", root_, pid, file));
}

std::optional<uid_t> Procfs::RealUid(pid_t pid) const {
  return RealUid(pid, Read(pid, "status").value_or(""));
}

// Not the effective uid: a set-user-id program works for whoever started it.
std::optional<uid_t> Procfs::RealUid(pid_t pid, std::string_view status) const {
  std::optional<uid_t> uid = FirstNumber<uid_t>(StatusValue(status, "Uid:"));
  if (struct stat folder{}; !uid && kind_ == Kind::kStandIn &&
                            stat(fmt::format("{}/{}", root_, pid).c_str(), &folder) == 0) {
    uid = folder.st_uid;
  }
  return uid;
}

// A rootless container runs under its user's subordinate uids, which have no name to send a bill
// to. A container or guest that root made keeps its uids.
uid_t Procfs::BilledUid(pid_t pid, uid_t real, std::string_view cgroups) const {
  if (real == 0) return real;
  if (Fd space{open(fmt::format("{}/{}/ns/user", root_, pid).c_str(), O_RDONLY | O_CLOEXEC)}) {
    const uid_t maker = MakerOfNamespace(std::move(space));
    return maker != 0 ? maker : real;
  }
  // That takes CAP_SYS_PTRACE. Anyone may read the map, and only a user or root can put that user
  // into one. The cgroup tells the user's own container from a guest that root has lent a uid.
  const uid_t user = UserOfCgroups(cgroups).value_or(0);
  const bool users_own =
      user != 0 && user != real && MapsAlone(Read(pid, "uid_map").value_or(""), user);
  return users_own ? user : real;
}

std::optional<uid_t> Procfs::BilledUid(pid_t pid) const {
  const std::optional<uid_t> real = RealUid(pid);
  return real ? BilledUid(pid, *real, Read(pid, "cgroup").value_or("")) : real;
}

HostProcess Procfs::Describe(pid_t pid, uint64_t start, uid_t billed_uid, std::string_view cgroups,
                             std::string_view command) const {
  const CgroupJob job = job_kinds_->JobOf(cgroups);
  return {pid,
          start,
          {static_cast<int32_t>(billed_uid), PrintableWithin(job.name, kMaxJobBytes),
           job.named_by_user},
          PrintableWithin(command, kMaxCommandBytes)};
}

std::optional<HostProcess> Procfs::Identify(pid_t pid, const HostProcess* known) const {
  const std::string status = Read(pid, "status").value_or("");
  const std::optional<uid_t> real = RealUid(pid, status);
  if (!real) return std::nullopt;
  const std::string cgroups = Read(pid, "cgroup").value_or("");
  std::string command(StatusValue(status, "Name:"));
  if (command.empty()) command = Read(pid, "comm").value_or("");
  HostProcess process = Describe(pid, StartOf(Read(pid, "stat").value_or("")),
                                 BilledUid(pid, *real, cgroups), cgroups, command);
  if (known != nullptr && known->start == process.start) {
    process.ancestors = known->ancestors;
    process.ancestors_read_at = known->ancestors_read_at;
    return process;
  }
  process.ancestors_read_at = Clock::now();
  for (std::string next = status; process.ancestors.size() < kMaxAncestors;) {
    const pid_t parent = FirstNumber<pid_t>(StatusValue(next, "PPid:")).value_or(0);
    if (parent <= 0) break;
    process.ancestors.push_back(parent);
    next = Read(parent, "status").value_or("");
  }
  return process;
}

std::shared_ptr<const HostProcess> ProcessCache::Living(pid_t pid) {
  const auto [entry, added] = now_.try_emplace(pid);
  if (!added) return entry->second;
  if (std::optional<HostProcess> process = procfs_.Identify(pid, Earlier(pid).get())) {
    entry->second = std::make_shared<const HostProcess>(*std::move(process));
  }
  return entry->second;
}

std::shared_ptr<const HostProcess> ProcessCache::Afresh(pid_t pid) {
  if (const auto known = now_.extract(pid); known && known.mapped()) earlier_[pid] = known.mapped();
  return Living(pid);
}

std::shared_ptr<const HostProcess> ProcessCache::Earlier(pid_t pid) const {
  const auto found = earlier_.find(pid);
  return found == earlier_.end() ? nullptr : found->second;
}

}  // namespace accelstat
