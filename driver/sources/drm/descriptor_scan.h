// Finds the processes that have a GPU or NPU open.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <mutex>
#include <set>

#include "driver/host/procfs.h"
#include "driver/sources/drm/drm_devices.h"

namespace accelstat {

inline constexpr size_t kMaxDescriptorsOfProcess = 1024;

struct HeldNode {
  pid_t pid = 0;
  std::string folder;  // In procfs: the process's, or one of its threads'.
  std::string fd;
  dev_t node = 0;
  std::string name;  // In place of `node`, in a stand-in procfs whose links lead nowhere.

  bool IsOf(const DrmDevice& device) const;
  // The number may have been closed and given to another file since the scan.
  bool StillHeld() const;
};

struct ScanResult {
  std::vector<HeldNode> held;
  std::set<pid_t> denied;
  bool over_limit = false;  // A process has more than kMaxDescriptorsOfProcess.
};

// Looking at every descriptor of every process is slow. But a process can only open a file while it
// runs, so this looks again only at those whose CPU clock has moved. All devices share one.
class DescriptorScan {
 public:
  explicit DescriptorScan(Procfs procfs) : procfs_(std::move(procfs)) {}

  // Scans, unless the last scan began within `max_age`. Any thread may call it.
  absl::StatusOr<std::shared_ptr<const ScanResult>> Latest(const DrmDevice& device,
                                                           Clock::duration max_age);

 private:
  struct Seen {
    std::optional<clockid_t> clock;
    std::optional<uint64_t> cpu_ns;  // Before its descriptors were listed.
    Clock::time_point list_again_at;
    std::vector<HeldNode> held;
    bool denied = false;
    uint64_t round = 0;
  };

  absl::Status ListPids();
  absl::StatusOr<ScanResult> Scan();
  void Visit(pid_t pid, Seen& seen) const;
  // Returns how many descriptors there are.
  absl::StatusOr<size_t> List(pid_t pid, const std::string& folder,
                              std::vector<HeldNode>& held) const;

  const Procfs procfs_;
  std::mutex mutex_;
  std::set<uint32_t> majors_ = {226, 261};  // Of /dev/dri and /dev/accel.
  absl::flat_hash_map<pid_t, Seen> processes_;
  std::vector<pid_t> pids_;
  std::string turnover_;
  uint64_t listings_ = 0;  // Since the turnover last changed.
  uint64_t round_ = 0;
  Clock::time_point began_;
  std::shared_ptr<const ScanResult> last_;
};

}  // namespace accelstat
