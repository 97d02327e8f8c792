#pragma once

#include "proto/base/status.h"
#include "proto/base/text.h"

namespace accelstat {

// The longest name of a cgroup, and its kind.
inline constexpr size_t kMaxJobBytes = 272;

// For a name that an admin or a scenario gives.
inline absl::Status CheckJobName(std::string_view job) {
  const size_t colon = job.find(':');
  if (job.empty() || job[0] == '(' || colon == 0 || colon >= job.size() - 1 ||
      PrintableWithin(job, kMaxJobBytes) != job) {
    return Invalid("{} is not a job's whole name, such as slurm:4211", Quote(job));
  }
  return absl::OkStatus();
}

}  // namespace accelstat
