// Feeds dumps to a device's totals, by the same parser as live firmware.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "driver/usage/usage_stats.h"
#include "proto/dump/dump_reader.h"

namespace accelstat {

// Called with a message that names the file, the place and the cause.
using ProblemSink = std::function<void(const std::string&)>;

// Returns how many buffers were rejected. The others count even if the result is an error.
absl::StatusOr<uint64_t> ReplayFile(const std::string& path, DumpForm form, UsageStats& stats,
                                    const ProblemSink& rejected);
absl::StatusOr<uint64_t> ReplayBytes(std::string_view dump, DumpForm form, UsageStats& stats,
                                     const ProblemSink& rejected);

// Signs that the buffers came from another chip, and records that were skipped.
std::vector<std::string> ReplayWarnings(const UsageStats& stats);

}  // namespace accelstat
