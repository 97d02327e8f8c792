// Lists the descriptors of one process, a slice at a time, since it may have a million.
#pragma once

#include <set>

#include "driver/host/procfs.h"
#include "driver/sources/drm/drm_devices.h"

namespace accelstat {

inline constexpr size_t kMaxDescriptorsOfProcess = 1024;

// A descriptor of a GPU or NPU.
struct HeldNode {
  pid_t pid = 0;
  std::string folder;  // In procfs: the process's, or one of its threads'.
  std::string fd;
  dev_t node = 0;
  std::string name;  // In place of `node`, in a stand-in procfs whose links lead nowhere.
  uid_t uid = 0;     // Whose share of a reading it takes.

  bool IsOf(const DrmDevice& device) const;
  // The number may have been closed and given to another file since it was found.
  bool StillHeld() const;
};

class DescriptorList {
 public:
  DescriptorList(const Procfs& procfs, pid_t pid);

  // Looks for devices with these major numbers, and returns how much work that was, in descriptors.
  size_t ListSlice(const std::set<uint32_t>& majors);
  bool done() const { return tables_.empty(); }

  // PermissionDenied if we may not look. Any other failure may pass.
  const absl::Status& status() const { return status_; }
  const std::vector<HeldNode>& held() const { return held_; }

 private:
  void Look(int folder, const char* fd, const std::set<uint32_t>& majors);
  // Returns how many threads it has looked at.
  size_t AddTablesOfThreads();
  bool ShareTable(pid_t one, pid_t other) const;

  const Procfs::Kind kind_;
  const pid_t pid_;
  const std::string folder_;
  std::vector<std::string> tables_;  // The folders that are left. The last is being listed.
  long offset_ = 0;                  // Within that one.
  size_t count_ = 0, refused_ = 0;
  absl::Status status_;
  std::vector<HeldNode> held_;
};

}  // namespace accelstat
