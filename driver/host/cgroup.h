// Which job a process belongs to, going by the text of its /proc/PID/cgroup.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <regex.h>
#include <sys/types.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/base/status.h"

namespace accelstat {

struct CgroupJob {
  std::string name;  // KIND:ID, or empty if the process is in no job.
  bool named_by_user = false;
};

// A row of the table of jobs. `pattern` is a POSIX extended regular expression for consecutive
// whole names of a cgroup's path. Only a '/' matches a '/', and the last group is the job's id.
struct JobKind {
  // Among the jobs that a process is in, the lowest rank counts, and then the outermost job.
  enum class Rank : uint8_t {
    kSealed,  // Whoever runs in it names all that is inside, so none of that is a job.
    kPod,     // Slurm is run in pods, and pods in containers.
    kContainer,
    kUsersOwn,  // A container or guest of any rank, if it is below user@UID.service.
    kUnit,      // Of these the innermost counts.
  };

  std::string name;
  std::string pattern;
  Rank rank = Rank::kSealed;
  bool users_may_name = false;  // It is also taken from below user@UID.service.
};

// The built-in kinds of job, and those that a site has added. Any thread may call JobOf.
class JobKinds {
 public:
  static constexpr size_t kMaxSitePatterns = 32;

  JobKinds();

  // Adds KIND=PATTERN as a scheduler's job. Call it before the first JobOf.
  absl::Status AddSitePattern(std::string_view text);

  // Users name their own containers and units, so a job is known only together with the uid.
  CgroupJob JobOf(std::string_view cgroups) const;

 private:
  struct Row {
    JobKind kind;
    std::shared_ptr<const regex_t> regex;
  };

  CgroupJob Search(std::string_view cgroups) const;

  std::vector<Row> rows_;  // The site's come first, so they win a tie.
  size_t site_rows_ = 0;

  // Every reading of a device asks about the same few texts again.
  mutable std::mutex mutex_;
  mutable absl::flat_hash_map<std::string, CgroupJob> known_;
  mutable size_t known_bytes_ = 0;
};

// Such as Slurm's, or of a site's own kind. Services and guests run monitors, but these do not.
bool IsSchedulersJob(std::string_view job);

// The UID of the host's own /user.slice/user-UID.slice, if the process is in one.
std::optional<uid_t> UserOfCgroups(std::string_view cgroups);

}  // namespace accelstat
