// The text of a phone's tpu_usage file.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "proto/base/status.h"

namespace accelstat {

struct UsageText {
  std::vector<uint32_t> frequencies_khz;
  std::map<int32_t, std::vector<uint64_t>> time_us;  // By uid, then by frequency.
  bool cut = false;  // The kernel stops at 4096 bytes, so there may be more rows.
};

// A row that the cut has touched is left out. One that is wider or narrower than the header is
// fitted to it, with its sum unchanged.
absl::StatusOr<UsageText> ParseUsageText(std::string_view text);

}  // namespace accelstat
