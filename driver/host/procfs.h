// Who a process is. Every call may block.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "driver/host/cgroup.h"
#include "driver/report/account.h"

namespace accelstat {

class Procfs {
 public:
  enum class Kind : uint8_t {
    kOurs,     // Its pids are those that system calls take and give here.
    kForeign,  // Of another pid namespace, such as the host's when we run in a container.
    kStandIn,  // Ordinary folders, as tests make them.
  };

  explicit Procfs(std::string root = "/proc",
                  std::shared_ptr<const JobKinds> job_kinds = std::make_shared<JobKinds>());

  const std::string& root() const { return root_; }
  Kind kind() const { return kind_; }
  const std::shared_ptr<const JobKinds>& job_kinds() const { return job_kinds_; }
  // Differs from boot to boot.
  uint64_t BootId() const;
  // Changes whenever a process or thread begins or ends. Empty if that cannot be told.
  std::string Turnover() const;
  // Whether it is mounted with hidepid, and we are among those from whom it hides other users.
  bool HidesProcesses() const;

  // Nothing if it has ended. The ancestors are taken from `known`, if that is the same process.
  std::optional<HostProcess> Identify(pid_t pid, const HostProcess* known = nullptr) const;
  // A process from the facts that its files in procfs would give. It has no ancestors yet.
  HostProcess Describe(pid_t pid, uint64_t start, uid_t billed_uid, std::string_view cgroups,
                       std::string_view command) const;
  // The uid of Identify's account, at less cost.
  std::optional<uid_t> BilledUid(pid_t pid) const;
  // The process's own uid. Its account has another if it runs in a user's rootless container.
  std::optional<uid_t> RealUid(pid_t pid) const;

 private:
  std::optional<std::string> Read(pid_t pid, std::string_view file) const;
  std::optional<uid_t> RealUid(pid_t pid, std::string_view status) const;
  uid_t BilledUid(pid_t pid, uid_t real, std::string_view cgroups) const;

  std::string root_;
  Kind kind_;
  std::shared_ptr<const JobKinds> job_kinds_;
};

// The processes of one reading of a device. Each is identified afresh, since it may have moved to
// another job or uid.
class ProcessCache {
 public:
  explicit ProcessCache(Procfs procfs) : procfs_(std::move(procfs)) {}

  const Procfs& procfs() const { return procfs_; }
  void NextReading() { earlier_ = std::exchange(now_, {}); }
  // Null if it has ended.
  std::shared_ptr<const HostProcess> Living(pid_t pid);
  // The same between two readings, when what this reading knew is too old.
  std::shared_ptr<const HostProcess> Afresh(pid_t pid);
  // As of the reading before, or null.
  std::shared_ptr<const HostProcess> Earlier(pid_t pid) const;

 private:
  Procfs procfs_;
  std::map<pid_t, std::shared_ptr<const HostProcess>> now_, earlier_;
};

}  // namespace accelstat
