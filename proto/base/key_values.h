// Small files of `key = value` lines, as people type them.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "proto/base/status.h"

namespace accelstat {

struct KeyLine {
  size_t number;
  std::string value;
};
using KeyLines = std::map<std::string, KeyLine, std::less<>>;  // By key, in lower case.

// `#` starts a comment. `keys` must have "version", which a file may only give as 1. Errors start
// with `place` and the line.
absl::StatusOr<KeyLines> ParseKeyLines(std::string_view bytes, std::string_view place,
                                       const std::vector<std::string_view>& keys);

}  // namespace accelstat
