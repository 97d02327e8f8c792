// The part of /metrics that is about jobs, and about what only real devices have.
#include "daemon/faces/http/metrics_page.h"
#include "proto/base/uid.h"

namespace accelstat {

// The label is not called `job`, since Prometheus gives that name to the target.
void MetricsPage::AddJobs(Exposition& out) const {
  const auto add = [&](std::string_view figure, std::string_view help, uint64_t Amount::*part) {
    const auto jobs_of = [part](const Shown& shown) {
      const bool known = part == &Amount::time_us
                             ? shown.HasTime()
                             : part != &Amount::energy_uj || shown.device->metered();
      return known ? shown.jobs : nullptr;
    };
    Each(out, fmt::format("accel_job_{}_total", figure),
         fmt::format("{} of a job; none is that of no job, overflow of jobs with no series", help),
         Scale::kMicro, [&](const Shown& shown) {
           const JobSeries* jobs = jobs_of(shown);
           if (jobs == nullptr) return;
           for (const JobSeries::Series& series : jobs->series()) {
             out.Sample(series.serial < shown.introduced.jobs ? series.amount.*part : 0,
                        ExtraLabel("uid", std::to_string(ShownUid(series.account.uid))) +
                            ExtraLabel("job_id", series.account.job));
           }
           out.Sample(jobs->jobless().*part, R"(,uid="",job_id="none")");
           out.Sample(jobs->overflow().*part, R"(,uid="",job_id="overflow")");
         });
    Each(out, fmt::format("accel_retired_job_{}_total", figure),
         fmt::format("{} that job series had when they were dropped", help), Scale::kMicro,
         [&](const Shown& shown) {
           if (const JobSeries* jobs = jobs_of(shown)) out.Sample(jobs->retired().*part);
         });
  };
  add("time_seconds", "Compute time", &Amount::time_us);
  add("energy_joules", "Estimated energy", &Amount::energy_uj);
  add("held_seconds", "Time held", &Amount::held_us);
  add("held_share_seconds", "Share of the time held", &Amount::held_share_us);
}

void MetricsPage::AddHolders(Exposition& out) const {
  const auto add_time = [&](std::string_view name, std::string_view help, uint64_t Amount::*part) {
    Each(out, name, help, Scale::kMicro, [&](const Shown& shown) {
      if (shown.holders == nullptr) return;
      for (const JobSeries::Series& series : shown.holders->series()) {
        out.Sample(series.serial < shown.introduced.holders ? series.amount.*part : 0, "uid",
                   ShownUid(series.account.uid));
      }
      out.Sample(shown.holders->overflow().*part, R"(,uid="overflow")");
    });
  };
  add_time("accel_uid_held_seconds_total", "Time held by each job of a uid, summed",
           &Amount::held_us);
  add_time("accel_uid_held_share_seconds_total", "A uid's share of the time held",
           &Amount::held_share_us);
  // Only those that have a series of time, which bounds these too.
  const auto add_memory = [&](std::string_view name, std::string_view help, bool per_job) {
    Each(out, name, help, Scale::kOne, [&](const Shown& shown) {
      const JobSeries* listed = per_job ? shown.jobs : shown.holders;
      if (listed == nullptr) return;
      absl::flat_hash_map<Account, uint64_t> held;
      for (const auto& [account, bytes] : shown.device->holds().holding())
        held[{account.uid, std::string(per_job ? account.JobFor(kPublic) : "")}] += bytes;
      for (const JobSeries::Series& series : listed->series()) {
        const auto found = held.find(series.account);
        if (found == held.end()) continue;
        out.Sample(found->second, ExtraLabel("uid", std::to_string(ShownUid(series.account.uid))) +
                                      (per_job ? ExtraLabel("job_id", series.account.job) : ""));
      }
    });
  };
  add_memory("accel_uid_memory_bytes", "Memory of a uid that holds the device now", false);
  add_memory("accel_job_memory_bytes", "Memory of a job that holds the device now", true);
  if (user_names_ == nullptr) return;
  out.Family("accel_user_info",
             "The name of a uid that has used a device since the daemon started");
  for (uint32_t count = 0; const auto& [uid, name] : *user_names_) {
    if (count++ < max_uid_series_)
      out.Info(ExtraLabel("uid", std::to_string(uid)) + ExtraLabel("user", name));
  }
}

void MetricsPage::AddRealDevices(Exposition& out) const {
  Each(out, "accel_source_info", "Where the figures come from, and a real device's lasting id",
       Scale::kOne, [&](const Shown& shown) {
         const DeviceInfo& info = shown.device->info();
         out.Sample(1, ExtraLabel("source", info.kind) + ExtraLabel("id", info.id));
       });
  Each(out, "accel_figure_info", "Whether a figure is measured, estimated or simulated",
       Scale::kOne, [&](const Shown& shown) {
         for (const auto& [figure, member] : kFigures) {
           const Basis basis = shown.device->condition().bases.*member;
           if (basis == Basis::kUnknown) continue;
           out.Sample(1, ExtraLabel("figure", figure) + ExtraLabel("basis", BasisName(basis)));
         }
       });
  const auto is_real = [](const Shown& shown) { return shown.device->info().chip->real; };
  if (std::ranges::none_of(devices_, is_real)) return;
  Each(out, "accel_engine_time_seconds_total", "Busy time of a real device's engines of one name",
       Scale::kMicro, [&](const Shown& shown) {
         for (const EngineTime& engine : shown.device->ledger().engines()) {
           out.Sample(engine.time_us, ExtraLabel("engine", engine.name));
         }
       });
  Each(out, "accel_engine_capacity", "How many engines have that name", Scale::kOne,
       [&](const Shown& shown) {
         for (const EngineTime& engine : shown.device->ledger().engines()) {
           out.Sample(engine.capacity, ExtraLabel("engine", engine.name));
         }
       });
  Each(out, "accel_region_used_bytes", "Memory in use in a region of a real device", Scale::kOne,
       [&](const Shown& shown) {
         for (const RegionUse& region : shown.device->condition().memory) {
           out.Sample(region.used_bytes, ExtraLabel("region", region.name));
         }
       });
  Each(out, "accel_region_size_bytes", "Size of a region of a real device, where it is known",
       Scale::kOne, [&](const Shown& shown) {
         for (const RegionUse& region : shown.device->condition().memory) {
           if (region.total_bytes)
             out.Sample(*region.total_bytes, ExtraLabel("region", region.name));
         }
       });
}

}  // namespace accelstat
