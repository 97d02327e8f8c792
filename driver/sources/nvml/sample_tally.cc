#include "driver/sources/nvml/sample_tally.h"

#include <algorithm>

#include "driver/host/kernel_files.h"
#include "driver/ledger/process_table.h"

namespace accelstat::nvml {
namespace {

// The driver takes a sample at least once in the first, and keeps samples for about the second.
constexpr uint64_t kLongestSampleNs = 1'000'000'000;
constexpr uint64_t kSamplesKeptNs = 10'000'000'000;
// For a process whose time from before accounting began is unknown.
constexpr uint64_t kNeverCatchUp = UINT64_MAX;

constexpr std::pair<const char*, uint32_t Sample::*> kSampledEngines[] = {
    {"sm", &Sample::sm}, {"encoder", &Sample::encoder}, {"decoder", &Sample::decoder}};

std::string ProcessKey(const HostProcess& process) {
  return fmt::format("process/{}/{}", process.pid, process.start);
}

void AddTime(const char* engine, uint64_t time_us, ProcessUse& use) {
  use.time_us += time_us;
  AddEngineTime({engine, time_us}, use.engines);
}

}  // namespace

absl::Status SampleTally::Charge(const Library& library, Gpu gpu, bool first, Baselines& baselines,
                                 Report& report) {
  const absl::StatusOr<Library::Processes> running = library.RunningProcesses(gpu);
  const auto samples = library.Samples(gpu, FindBaseline(baselines, "sampled").value_or(0));
  for (const absl::Status& status : {running.status(), samples.status()}) {
    if (absl::IsUnavailable(status)) return status;
  }
  processes_.NextReading();
  Uses uses;
  for (const auto& [pid, memory_bytes] : running.value_or(Library::Processes())) {
    uses[pid] = {.process = processes_.Living(static_cast<pid_t>(pid)),
                 .memory_bytes = memory_bytes};
  }
  const bool resumes = !charged_to_ns_;
  const uint64_t span_us = SpanUs(!samples.ok() || !samples->empty(), baselines);
  std::vector<std::string>& notes = report.condition.notes;
  report.condition.bases.time = Basis::kEstimated;
  if (!samples.ok()) {
    const std::optional<uint32_t> percent = library.BusyPercent(gpu);
    if (percent && !resumes) AddTime("sm", span_us * *percent / 100, uses[0]);
    if (!percent) report.condition.bases.time = Basis::kUnknown;
    notes.push_back(fmt::format(
        "{}: {}; {}", percent ? "all time is unattributed" : "no time", Message(samples.status()),
        absl::IsPermissionDenied(samples.status()) ? "run acceld as root"
                                                   : "NVML has none per process with MIG"));
  } else if (!samples->empty()) {
    if (!first) AddSamples(*samples, span_us, uses);
    baselines["sampled"] = std::ranges::max(*samples, {}, &Sample::timestamp_us).timestamp_us;
    baselines["sampled_at"] = BootTimeNs();
  }
  if (resumes && samples.ok() && !CatchUp(library, gpu, first, baselines, uses) && !first) {
    lost_downtime_ = report.follows_gap = span_us * 1000 >= kSamplesKeptNs;
  }
  if (lost_downtime_) {
    notes.emplace_back(
        "time from while acceld was down is missing; to keep it in future, run as root: "
        "nvidia-smi --accounting-mode=1");
  }
  if (!running.ok()) notes.push_back(fmt::format("no processes: {}", Message(running.status())));
  Book(std::move(uses), baselines, report);
  return absl::OkStatus();
}

// Between two samples there may be none to read although the GPU is busy, so that time waits.
uint64_t SampleTally::SpanUs(bool has_samples, const Baselines& baselines) {
  const uint64_t now_ns = BootTimeNs();
  if (!charged_to_ns_) {
    charged_to_ns_ = now_ns;
    const uint64_t last_ns = std::min(FindBaseline(baselines, "sampled_at").value_or(0), now_ns);
    return std::min(now_ns - last_ns, kSamplesKeptNs) / 1000;
  }
  const uint64_t span_ns = now_ns - *charged_to_ns_;
  charged_to_ns_ = now_ns - (has_samples ? 0 : std::min(span_ns, kLongestSampleNs));
  return span_ns / 1000;
}

// Usually each process has one sample for the whole span. If they have several, one with fewer was
// idle for the rest.
void SampleTally::AddSamples(const std::vector<Sample>& samples, uint64_t span_us, Uses& uses) {
  std::map<uint32_t, uint64_t> counts;
  uint64_t most = 1;
  for (const Sample& sample : samples) most = std::max(most, ++counts[sample.pid]);
  for (const Sample& sample : samples) {
    const auto [entry, unlisted] = uses.try_emplace(sample.pid);
    ProcessUse& use = entry->second;
    const auto pid = static_cast<pid_t>(sample.pid);
    // One that has just ended has left its cgroup, so the earlier reading knows better.
    if (unlisted || !use.process) {
      use.process = processes_.Earlier(pid);
      if (!use.process) use.process = processes_.Living(pid);
      use.closed = unlisted;
    }
    for (const auto& [engine, percent] : kSampledEngines) {
      AddTime(engine, span_us * sample.*percent / (100 * most), use);
    }
  }
}

bool SampleTally::CatchUp(const Library& library, Gpu gpu, bool first, Baselines& baselines,
                          Uses& uses) {
  const uint64_t now_unix_us = ToNs(std::chrono::system_clock::now().time_since_epoch()) / 1000;
  bool covered = true;
  for (auto& [pid, use] : uses) {
    if (!use.process || use.closed) continue;
    const std::optional<AccountingStats> stats = library.Accounting(gpu, pid);
    uint64_t& charged_us = baselines[ProcessKey(*use.process)];
    if (!stats || stats->start_unix_us == 0 || charged_us == kNeverCatchUp) {
      if (first) charged_us = kNeverCatchUp;
      covered = false;
      continue;
    }
    const uint64_t age_us = now_unix_us - std::min(now_unix_us, stats->start_unix_us);
    const uint64_t lifetime_us = age_us / 100 * stats->gpu_percent;
    if (first) charged_us = lifetime_us;
    use.time_us = 0;
    use.engines.clear();
    AddTime("sm", lifetime_us - std::min(lifetime_us, charged_us), use);
  }
  return covered;
}

void SampleTally::Book(Uses uses, Baselines& baselines, Report& report) {
  Baselines living;
  bool strangers = false;
  for (auto& [pid, use] : uses) {
    for (const EngineTime& engine : use.engines) AddEngineTime(engine, report.engines);
    if (!use.process) {
      report.ChargeTo({kNobodyUid, std::string(kUnattributedJob)}, use.time_us);
      strangers |= pid != 0 && !use.closed;
      continue;
    }
    report.ChargeTo(use.process->account, use.time_us);
    const std::string key = ProcessKey(*use.process);
    const uint64_t charged_us = FindBaseline(baselines, key).value_or(0);
    living[key] = charged_us == kNeverCatchUp ? charged_us : charged_us + use.time_us;
    report.processes.push_back(std::move(use));
  }
  DropBaselines(baselines, "process/");
  baselines.merge(living);
  if (!strangers) return;
  report.condition.notes.emplace_back(
      "some processes are not in procfs, so their time is unattributed; run acceld in the host's "
      "pid namespace, or give it the host's --procfs");
}

}  // namespace accelstat::nvml
