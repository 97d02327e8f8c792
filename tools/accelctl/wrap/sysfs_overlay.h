// Adds folders to /sys, for this process and its children alone.
#pragma once

#include <filesystem>
#include <vector>

#include "proto/base/status.h"

namespace accelstat {

// Nothing can be made in sysfs. So a folder that needs a new entry is covered with a tmpfs, and its
// old entries are bound back at the same paths, which keeps relative links and submounts working.
class SysfsOverlay {
 public:
  using Path = std::filesystem::path;

  // Moves this process to a mount namespace of its own. An ordinary user also gets a user
  // namespace, with the same ids, and capabilities in it that last until the next exec.
  static absl::StatusOr<SysfsOverlay> Enter();

  // An empty folder, in place of whatever is there. Parents are made as needed.
  absl::Status AddFolder(const Path& path);
  // The same, but Finish leaves it writable.
  absl::Status AddScratchFolder(const Path& path);
  // The folder `source`, live, in place of whatever is there.
  absl::Status ShowFolder(const Path& source, const Path& path);
  // Lets a folder take new entries beside those that it has. It is made if there is none.
  absl::Status MakeWritable(const Path& folder);
  // Its folder must be from AddFolder or MakeWritable.
  static absl::Status AddLink(const Path& target, const Path& path);

  // Makes the folders read-only, as sysfs's are. What is bound in them stays writable.
  absl::Status Finish();

 private:
  SysfsOverlay() = default;
  static absl::Status Bind(const Path& source, const Path& path);
  absl::Status Cover(const Path& folder);
  absl::Status CoverAndKeepEntries(const Path& folder);

  std::vector<Path> covers_;
};

}  // namespace accelstat
