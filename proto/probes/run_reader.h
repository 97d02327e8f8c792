// Reads JSON dumps, per-run or coalesced, holding one run at a time.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "proto/base/status.h"

namespace accelstat::ct {

struct Firing {
  std::string probe;
  std::map<std::string, uint64_t> values;  // Arrays are left out.
};

absl::Status ReadRuns(const std::string& path,
                      const std::function<void(const std::vector<Firing>&)>& on_run);

}  // namespace accelstat::ct
