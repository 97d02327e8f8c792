#pragma once

#include <string>

#include "proto/base/status.h"

namespace accelstat::equeue {

inline bool IsGzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

// Inflates all members. `bytes` is smaller than 4 GiB.
absl::StatusOr<std::string> Gunzip(std::string_view bytes, size_t max_bytes);

}  // namespace accelstat::equeue
