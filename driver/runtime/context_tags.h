#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "driver/report/report.h"
#include "driver/runtime/context.h"

namespace accelstat {

// Firmware knows only uids. So each context gets a tag, which the firmware puts in the records of
// its time, and which leads back to its process and job.
class ContextTags {
 public:
  ContextTags();

  uint32_t Open(const Context& context, std::shared_ptr<const HostProcess> process);
  void Close(uint32_t tag);
  void SetTenantJobs(std::vector<std::string> jobs) { tenant_jobs_ = std::move(jobs); }
  std::string TenantJob(uint64_t number) const {
    return number < tenant_jobs_.size() ? tenant_jobs_[number] : "";
  }

  // Appends the processes and their holds to a report, and the jobs' shares of the time in its
  // buffers.
  void Attribute(Report& report);

 private:
  uint32_t last_tag_;
  std::vector<std::string> tenant_jobs_;
  absl::flat_hash_map<uint32_t, std::shared_ptr<const HostProcess>> tagged_;
  struct OpenContext {
    const Context* context = nullptr;
    bool reported = false;
  };
  std::map<uint32_t, OpenContext> open_;
  std::vector<std::pair<ProcessUse, bool>> just_closed_;  // And whether a report has had each.
  std::deque<uint32_t> closed_;  // Kept for a while: a cancelled job is charged when it stops.
};

}  // namespace accelstat
