#pragma once

#include "daemon/store/history.h"

namespace accelstat {

// The first group of a pod's UID. `top` and `docker ps` show 12 digits of a container's id.
inline constexpr size_t kShortIdBytes = 8;

// One job, or all whose label `id` is that of `name`, or of one of its tasks.
struct JobChoice {
  std::string name;
  bool by_id = false;  // The name may then lack its kind.

  bool Includes(std::string_view job, std::string_view id) const;
};

// What someone means by `text`: a job's name, its id without the kind, or the short form of either.
// Only the names that `viewer` may see are searched, and with `uid` only that user's. NotFound if
// none matches, and InvalidArgument if several do.
absl::StatusOr<JobChoice> FindJob(History::Parts parts, std::string_view text,
                                  std::optional<int64_t> uid, const Viewer& viewer);

}  // namespace accelstat
