#include "driver/sources/drm/descriptor_scan.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <deque>

#include "driver/host/kernel_files.h"

namespace accelstat {
namespace {

// Processes can share their descriptors, so one that has not run may still have new ones.
constexpr auto kListAgainAfter = std::chrono::seconds(60);

// A part of a scan. It has a least amount of work, so that a slow machine gets somewhere too.
struct ScanShare {
  size_t work = 0;
  Clock::duration time{};

  bool used_up() const { return work >= 2048 && time >= std::chrono::milliseconds(20); }
};

}  // namespace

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
  ended_ = Clock::now();
  return last_ = std::make_shared<const ScanResult>(std::move(result));
}

Clock::duration DescriptorScan::last_duration() const {
  const std::lock_guard lock(mutex_);
  return ended_ - began_;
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
  ++round_;
  ACCEL_TRY(ListPids());
  std::vector<pid_t> due;
  held_of_uid_.clear();
  for (const pid_t pid : pids_) {
    Seen& seen = processes_[pid];
    seen.round = round_;
    if (!seen.held.empty()) held_of_uid_[seen.held[0].uid] += seen.held.size();
    if (!seen.list) BeginIfDue(pid, seen);
    if (seen.list) due.push_back(pid);
  }
  absl::erase_if(processes_, [this](const auto& entry) { return entry.second.round != round_; });
  ScanResult result{.behind = ListInTurns(std::move(due))};
  for (const auto& [pid, seen] : processes_) {
    if (seen.denied) result.denied.insert(pid);
    if (seen.list && !seen.listed) result.unlisted.insert(pid);
    result.over_limit |= seen.over_limit;
    result.held.insert(result.held.end(), seen.held.begin(), seen.held.end());
  }
  std::ranges::stable_sort(result.held, {}, &HeldNode::pid);
  return result;
}

void DescriptorScan::BeginIfDue(pid_t pid, Seen& seen) const {
  if (clockid_t clock{}; !seen.clock && procfs_.kind() == Procfs::Kind::kOurs &&
                         clock_getcpuclockid(pid, &clock) == 0) {
    seen.clock = clock;
  }
  const std::optional<uint64_t> cpu_ns = seen.clock ? ClockNs(*seen.clock) : std::nullopt;
  if (cpu_ns && cpu_ns == seen.cpu_ns && began_ < seen.list_again_at) return;
  seen.cpu_ns = cpu_ns;
  seen.list = std::make_unique<DescriptorList>(procfs_, pid);
  seen.uid.reset();
}

// The process that has waited longest goes first, and a new one before all others. The first share
// is anybody's, so a usual scan need not look up any uid.
std::set<uid_t> DescriptorScan::ListInTurns(std::vector<pid_t> due) {
  std::ranges::stable_sort(due, {}, [this](pid_t pid) { return processes_[pid].turn; });
  ScanShare anybodys;
  std::map<uid_t, ScanShare> shares;
  std::set<uid_t> behind;
  for (std::deque<pid_t> queue(due.begin(), due.end()); !queue.empty(); queue.pop_front()) {
    const pid_t pid = queue.front();
    Seen& seen = processes_[pid];
    ScanShare& share = anybodys.used_up() ? shares[UidOf(pid, seen)] : anybodys;
    if (share.used_up()) {
      behind.insert(UidOf(pid, seen));
      continue;
    }
    const Clock::time_point start = Clock::now();
    share.work += seen.list->ListSlice(majors_);
    share.time += Clock::now() - start;
    seen.turn = ++turns_;
    seen.list->done() ? Finish(pid, seen) : queue.push_back(pid);
  }
  return behind;
}

void DescriptorScan::Finish(pid_t pid, Seen& seen) {
  const std::unique_ptr<DescriptorList> list = std::move(seen.list);
  seen.denied = absl::IsPermissionDenied(list->status());
  // After any other failure, what is known stays until the next scan.
  if (!list->status().ok() && !seen.denied) return seen.cpu_ns.reset();
  seen.listed = true;
  if (!seen.held.empty()) held_of_uid_[seen.held[0].uid] -= seen.held.size();
  seen.held.clear();
  for (HeldNode node : list->held()) {
    node.uid = UidOf(pid, seen);
    size_t& count = held_of_uid_[node.uid];
    if (seen.held.size() >=
        (count < kMaxDescriptorsOfUid ? kMaxDescriptorsOfProcess : kFewDescriptors))
      break;
    ++count;
    seen.held.push_back(std::move(node));
  }
  seen.over_limit = seen.held.size() < list->held().size();
  // Spread by pid, so that they do not all come due in one scan.
  seen.list_again_at = began_ + kListAgainAfter + kListAgainAfter * (pid % 64) / 64;
}

uid_t DescriptorScan::UidOf(pid_t pid, Seen& seen) const {
  if (!seen.uid) seen.uid = procfs_.BilledUid(pid);
  return seen.uid.value_or(0);
}

}  // namespace accelstat
