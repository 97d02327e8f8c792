// Any text as fdinfo, as cgroups and as tpu_usage: the same reading twice charges nothing more, and
// no cgroup gives one of our own names for a job.
#include <cstdlib>

#include "driver/host/cgroup.h"
#include "driver/sources/drm/client_tally.h"
#include "driver/sources/edgetpu/usage_tally.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace accelstat;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  static const JobKinds kinds;
  const std::string job = kinds.JobOf(text).name;
  if (!job.empty() && (job[0] == '(' || job.find(':') == std::string::npos)) std::abort();

  const absl::StatusOr<Fdinfo> info = ParseFdinfo(text);
  const absl::StatusOr<UsageText> usage = ParseUsageText(text);
  ClientTally tally;
  DrmState of_clients;
  EdgeTpuState of_usage;
  for (uint64_t reading = 1; reading <= 2; ++reading) {
    Report report;
    if (info.ok() && info->client_id) {
      tally.Charge({.sightings = {{std::make_shared<HostProcess>(), *info}}}, false, reading,
                   of_clients, report);
    }
    if (usage.ok()) ChargeUsageText(*usage, false, of_usage, report);
    report.AddJoblessTime(1);
    if (reading == 2 && !report.usage.empty()) std::abort();
  }
  return 0;
}
