// Finds the processes that have a GPU or NPU open.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <mutex>

#include "driver/sources/drm/descriptor_list.h"

namespace accelstat {

// Past this many descriptors of devices, a uid's further processes are taken to hold only a few.
inline constexpr size_t kMaxDescriptorsOfUid = 16'384, kFewDescriptors = 8;

struct ScanResult {
  std::vector<HeldNode> held;
  std::set<pid_t> denied;
  std::set<pid_t> unlisted;  // Their turn has not come since they began.
  std::set<uid_t> behind;    // These have more descriptors than their share of a scan.
  bool over_limit = false;   // Some descriptors of devices were left out.
};

// Looking at every descriptor of every process is slow. But a process can only open a file while it
// runs, so this looks again only at those whose CPU clock has moved. If that is still too much,
// each uid gets a share of the scan, and the rest of its processes wait. All devices share one.
class DescriptorScan {
 public:
  explicit DescriptorScan(Procfs procfs) : procfs_(std::move(procfs)) {}

  // Scans, unless the last scan began within `max_age`. Any thread may call it.
  absl::StatusOr<std::shared_ptr<const ScanResult>> Latest(const DrmDevice& device,
                                                           Clock::duration max_age);
  Clock::duration last_duration() const;

 private:
  struct Seen {
    std::optional<clockid_t> clock;
    std::optional<uint64_t> cpu_ns;  // Before its descriptors were listed.
    Clock::time_point list_again_at;
    std::unique_ptr<DescriptorList> list;  // While they are being listed.
    std::optional<uid_t> uid;              // Looked up at most once a listing.
    std::vector<HeldNode> held;
    bool listed = false, denied = false, over_limit = false;
    uint64_t round = 0, turn = 0;
  };

  absl::Status ListPids();
  absl::StatusOr<ScanResult> Scan();
  void BeginIfDue(pid_t pid, Seen& seen) const;
  // Returns the uids that have used up their share.
  std::set<uid_t> ListInTurns(std::vector<pid_t> due);
  void Finish(pid_t pid, Seen& seen);
  uid_t UidOf(pid_t pid, Seen& seen) const;

  const Procfs procfs_;
  mutable std::mutex mutex_;
  std::set<uint32_t> majors_ = {kDrmMajor, kAccelMajor};
  absl::flat_hash_map<pid_t, Seen> processes_;
  std::map<uid_t, size_t> held_of_uid_;
  std::vector<pid_t> pids_;
  std::string turnover_;
  uint64_t listings_ = 0;  // Since the turnover last changed.
  uint64_t round_ = 0, turns_ = 0;
  Clock::time_point began_, ended_;
  std::shared_ptr<const ScanResult> last_;
};

}  // namespace accelstat
