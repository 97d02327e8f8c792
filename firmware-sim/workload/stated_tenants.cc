#include "firmware-sim/workload/stated_tenants.h"

#include "proto/base/job_name.h"
#include "proto/base/time.h"

namespace accelstat {
namespace {

void AddTenantLabels(TomlTable& table, const std::string& job, accel::v1::KeptScenario& kept) {
  if (!table.Has("account") && !table.Has("name")) return;
  table.Require("job", "\"slurm:7\"");
  accel::v1::LabelRequest& request = *kept.add_labels();
  request.set_job(job);
  if (const auto account = table.String("account")) request.mutable_labels()->set_account(*account);
  if (const auto name = table.String("name")) request.mutable_labels()->set_name(*name);
}

// slurm:7 is followed by slurm:8. A name that ends in no number stays as it is.
std::string NextJobName(const std::string& job) {
  const size_t digits = job.find_last_not_of("0123456789") + 1;
  const std::optional<uint32_t> number = ParseInteger<uint32_t>(job.substr(digits));
  return number ? fmt::format("{}{}", job.substr(0, digits), uint64_t{*number} + 1) : job;
}

}  // namespace

std::string ReadTenantJob(TomlTable& table, accel::v1::KeptScenario& kept) {
  std::string job = table.String("job").value_or("");
  if (const absl::Status status = CheckJobName(job); table.Has("job") && !status.ok()) {
    table.Fail("job", Message(status));
  }
  AddTenantLabels(table, job, kept);
  return job;
}

void ReadStatedTenant(TomlTable& table, int32_t uid, Scenario& scenario) {
  accel::v1::KeptScenario& kept = scenario.for_daemon;
  accel::v1::KeptScenario::Stated stated;
  if (const auto device = table.Integer<uint32_t>("device", 0, 255)) stated.set_device(*device);
  accel::v1::UseRequest& use = *stated.mutable_use();
  use.set_uid(uid);
  use.set_job(ReadTenantJob(table, kept));
  use.set_busy(table.Real("busy", 0, 1).value_or(0));
  use.set_memory_bytes(table.Bytes("memory", 0, uint64_t{64} << 40).value_or(0));
  const uint64_t start_ns = table.TimeNs("start").value_or(0);
  const uint64_t end_ns = table.TimeNs("end").value_or(UINT64_MAX);
  if (end_ns <= start_ns) {
    table.Fail("end", "must be later than start; both count from the scenario's beginning");
  }
  if (table.Has("count")) table.Require("every", "\"1d\"");
  if (table.Has("every")) table.Require("length", "\"2h\"");
  const std::optional<uint64_t> length_ns = table.TimeNs("length", 1);
  const uint64_t every_ns = table.TimeNs("every", 1).value_or(UINT64_MAX / 2);
  const uint64_t last_ns =
      std::min({end_ns, scenario.duration_ns.value_or(end_ns), kMaxDurationNs});
  uint64_t left = table.Integer<uint64_t>("count", 1, INT64_MAX).value_or(UINT64_MAX);

  for (uint64_t at_ns = start_ns; table.ok() && at_ns < last_ns && left-- > 0; at_ns += every_ns) {
    if (kept.stated_size() == int{kMaxTenants}) {
      table.Fail("busy", fmt::format("more than the limit of {} uses in all; give count or end",
                                     kMaxTenants));
    }
    if (at_ns > start_ns) {
      use.set_job(NextJobName(use.job()));
      AddTenantLabels(table, use.job(), kept);
    }
    use.set_start_ns(at_ns);
    const uint64_t until_ns = std::min(length_ns ? at_ns + *length_ns : end_ns, end_ns);
    if (until_ns != UINT64_MAX) use.set_duration_ns(until_ns - at_ns);
    *kept.add_stated() = stated;
  }
}

void EndScenarioAt(uint64_t duration_ns, Scenario& scenario) {
  scenario.duration_ns = duration_ns;
  auto& all = *scenario.for_daemon.mutable_stated();
  all.erase(std::remove_if(all.begin(), all.end(),
                           [&](const auto& one) { return one.use().start_ns() >= duration_ns; }),
            all.end());
  for (auto& stated : all) {
    accel::v1::UseRequest& use = *stated.mutable_use();
    const uint64_t most_ns = duration_ns - use.start_ns();
    use.set_duration_ns(use.has_duration_ns() ? std::min(use.duration_ns(), most_ns) : most_ns);
  }
}

}  // namespace accelstat
