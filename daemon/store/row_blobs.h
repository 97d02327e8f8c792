// The lists that state.db holds as blobs. docs/reference/state-format.md gives their bytes.
#pragma once

#include "daemon/store/uid_series.h"
#include "daemon/store/usage_row.h"

namespace accelstat {

std::string PackTimes(const std::vector<UidTime>& times);
absl::StatusOr<std::vector<UidTime>> UnpackTimes(std::string_view bytes);

std::string PackRows(const std::vector<UsageRow>& rows);
// Also reads version 1's, which are times.
absl::StatusOr<std::vector<UsageRow>> UnpackRows(std::string_view bytes, JobNames& names);

}  // namespace accelstat
