#pragma once

#include <string>
#include <string_view>

namespace accelstat {

struct CgroupJob {
  std::string name;
  bool named_by_user = false;
};

// The job of a process, from the text of its /proc/PID/cgroup. It is the first of these that the
// process is in: "slurm:ID", "pod:UID", "container:ID" or "unit:NAME". Empty if it is in none.
//
// Users name the cgroups below their own user@UID.service, so no Slurm job or pod is taken from
// there. Containers and units are, so those identify a job only together with the uid.
CgroupJob JobOfCgroups(std::string_view text);

}  // namespace accelstat
