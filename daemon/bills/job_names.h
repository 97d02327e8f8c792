#pragma once

#include "daemon/store/history.h"

namespace accelstat {

// The whole name of the job that someone means by `text`: its name, its id without the kind, or
// the short form of either. Only the names that `viewer` may see are searched, and with `uid` only
// that user's. NotFound if none matches, and InvalidArgument if several do.
absl::StatusOr<std::string> FindJobName(History::Parts parts, std::string_view text,
                                        std::optional<int64_t> uid, const Viewer& viewer);

}  // namespace accelstat
