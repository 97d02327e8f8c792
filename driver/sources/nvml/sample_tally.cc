#include "driver/sources/nvml/sample_tally.h"

#include <unistd.h>

#include <algorithm>

#include "driver/ledger/process_table.h"

namespace accelstat::nvml {
namespace {

// The time from one of the driver's samples to the next.
constexpr uint64_t kShortestSampleUs = 1'000'000 / 6, kLongestSampleUs = 1'000'000;

constexpr std::pair<const char*, uint32_t Sample::*> kSampledEngines[] = {
    {"sm", &Sample::sm}, {"encoder", &Sample::encoder}, {"decoder", &Sample::decoder}};

// Nothing if its time from before accounting began is unknown.
std::optional<uint64_t> ChargedUs(const HostProcess& process, const State& state) {
  const auto found = state.processes().find(process.pid);
  if (found == state.processes().end() || found->second.start() != process.start) return 0;
  return found->second.has_charged_us() ? std::optional(found->second.charged_us()) : std::nullopt;
}

void SetChargedUs(const HostProcess& process, std::optional<uint64_t> time_us, State& state) {
  State::Process& saved = (*state.mutable_processes())[process.pid] = {};
  saved.set_start(process.start);
  if (time_us) saved.set_charged_us(*time_us);
}

void AddTime(const char* engine, uint64_t time_us, ProcessUse& use) {
  use.time_us += time_us;
  AddEngineTime({engine, time_us}, use.engines);
}

uint64_t Newest(const std::vector<Sample>& samples) {
  return std::ranges::max(samples, {}, &Sample::timestamp_us).timestamp_us;
}

// The percentages over the last `span_us`, from samples after the one at `last_us`.
absl::StatusOr<std::vector<Sample>> SamplesOfSpan(const Visit& visit, uint64_t last_us,
                                                  uint64_t span_us) {
  ACCEL_ASSIGN(std::vector<Sample> samples, visit.library.Samples(visit.gpu, last_us));
  if (samples.empty()) {
    // A sample that is older than any kept with the last one shows that the clock was set back.
    ACCEL_ASSIGN(samples, visit.library.Samples(visit.gpu, 0));
    if (samples.empty() || Newest(samples) + 6 * kSamplesKeptUs > last_us)
      return std::vector<Sample>();
    last_us = 0;
  }
  // The driver gives a mean since the time in the question, so after a pause we must ask again.
  const uint64_t newest_us = Newest(samples);
  const bool clocks_agree = newest_us <= visit.unix_us && visit.unix_us - newest_us < span_us;
  const uint64_t end_us = clocks_agree ? visit.unix_us : newest_us;
  if (end_us <= last_us + span_us + kShortestSampleUs) return samples;
  ACCEL_ASSIGN(std::vector<Sample> recent, visit.library.Samples(visit.gpu, end_us - span_us));
  return recent.empty() ? samples : recent;
}

// Usually a process has one sample for the whole span. If it has several, their steps tell.
uint64_t TimeOfASample(std::vector<Sample> samples, uint64_t span_us) {
  std::ranges::sort(samples, {},
                    [](const Sample& one) { return std::pair(one.pid, one.timestamp_us); });
  std::vector<uint64_t> steps_us;
  for (size_t i = 1; i < samples.size(); ++i) {
    if (samples[i].pid != samples[i - 1].pid) continue;
    steps_us.push_back(samples[i].timestamp_us - samples[i - 1].timestamp_us);
  }
  if (steps_us.empty()) return span_us;
  std::ranges::sort(steps_us);
  return std::min({steps_us[(steps_us.size() - 1) / 2], span_us / 2, kLongestSampleUs});
}

// NVML's accounting gives only a whole percentage of a process's life.
struct Life {
  uint64_t age_us, percent;
  uint64_t busy_us() const { return age_us / 100 * percent; }
};

std::optional<Life> LifeOf(const Visit& visit, uint32_t pid) {
  const std::optional<AccountingStats> stats = visit.library.Accounting(visit.gpu, pid);
  if (!stats || stats->start_unix_us == 0) return std::nullopt;
  return Life{visit.unix_us - std::min(visit.unix_us, stats->start_unix_us), stats->gpu_percent};
}

// Adds what a process used before the driver's oldest sample. Returns whether that can be told.
bool CatchUp(const Visit& visit, uint64_t down_us, const State& state, const HostProcess& process,
             ProcessUse& use) {
  const uint64_t born_us = process.start * 1'000'000 / static_cast<uint64_t>(sysconf(_SC_CLK_TCK));
  if (born_us + kSamplesKeptUs >= visit.boot_ns / 1000) return true;
  const std::optional<Life> life = LifeOf(visit, static_cast<uint32_t>(process.pid));
  const std::optional<uint64_t> charged_us = ChargedUs(process, state);
  if (!life || !charged_us) return false;
  const uint64_t missed_us = down_us - kSamplesKeptUs;
  const uint64_t left_us = life->busy_us() - std::min(life->busy_us(), *charged_us + use.time_us);
  // In a long life, one percent of rounding is more than the downtime.
  const bool too_coarse = life->age_us / 100 > missed_us;
  AddTime("sm", too_coarse ? missed_us / 100 * life->percent : std::min(left_us, missed_us), use);
  return true;
}

std::string WhyNoSamples(const absl::Status& status) {
  const char* advice = absl::IsPermissionDenied(status) ? "; run acceld as root"
                       : absl::IsUnimplemented(status)
                           ? "; NVML has none per process with MIG, or before Maxwell"
                           : "";
  return fmt::format("{}{}", Message(status), advice);
}

}  // namespace

absl::Status SampleTally::Charge(const Visit& visit, bool first, State& state, Report& report) {
  const uint64_t charged_to_ns = state.charged_to_ns();
  const uint64_t open_us = (visit.boot_ns - std::min(visit.boot_ns, charged_to_ns)) / 1000;
  const uint64_t span_us = has_read_ ? open_us : std::min(open_us, kSamplesKeptUs);
  const absl::StatusOr<Library::Processes> running = visit.library.RunningProcesses(visit.gpu);
  const auto samples = SamplesOfSpan(visit, state.last_sample_us(), span_us);
  for (const absl::Status& status : {running.status(), samples.status()}) {
    if (absl::IsUnavailable(status)) return status;
  }
  const bool resumes = !std::exchange(has_read_, true);
  // Between two samples there may be none to read although the GPU is busy, so that time waits.
  const bool waits = !first && samples.ok() && samples->empty();
  state.set_charged_to_ns(visit.boot_ns - (waits ? std::min(span_us, kLongestSampleUs) * 1000 : 0));
  processes_.NextReading();
  Uses uses;
  for (const auto& [pid, memory_bytes] : running.value_or(Library::Processes())) {
    uses[pid] = {.process = processes_.Living(static_cast<pid_t>(pid)),
                 .memory_bytes = memory_bytes};
  }
  std::vector<std::string>& notes = report.condition.notes;
  report.condition.bases.time = Basis::kEstimated;
  if (!samples.ok()) {
    const std::optional<uint32_t> percent = visit.library.BusyPercent(visit.gpu);
    if (percent && !resumes) AddTime("sm", span_us * *percent / 100, uses[0]);
    if (!percent) report.condition.bases.time = Basis::kUnknown;
    notes.push_back(fmt::format("{}: {}", percent ? "all time is unattributed" : "no time",
                                WhyNoSamples(samples.status())));
  } else if (!samples->empty()) {
    if (!first) AddSamples(*samples, span_us, uses);
    state.set_last_sample_us(Newest(*samples));
  }
  for (auto& [pid, use] : uses) {
    if (!use.process || use.closed) continue;
    if (first) {
      const std::optional<Life> life = LifeOf(visit, pid);
      SetChargedUs(*use.process, life ? std::optional(life->busy_us()) : std::nullopt, state);
    } else if (open_us > span_us && !CatchUp(visit, open_us, state, *use.process, use)) {
      lost_downtime_ = true;
      report.gap = {gap::kDown};
    }
  }
  if (lost_downtime_) {
    notes.emplace_back(
        "time from while acceld was down is missing; to keep it in future, run as root: "
        "nvidia-smi --accounting-mode=1");
  }
  if (!running.ok()) notes.push_back(fmt::format("no processes: {}", Message(running.status())));
  Book(std::move(uses), state, report);
  return absl::OkStatus();
}

void SampleTally::AddSamples(const std::vector<Sample>& samples, uint64_t span_us, Uses& uses) {
  const uint64_t each_us = TimeOfASample(samples, span_us);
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
      AddTime(engine, each_us * sample.*percent / 100, use);
    }
  }
}

void SampleTally::Book(Uses uses, State& state, Report& report) {
  State living;
  bool strangers = false;
  for (auto& [pid, use] : uses) {
    for (const EngineTime& engine : use.engines) AddEngineTime(engine, report.engines);
    if (!use.process) {
      report.ChargeTo({kNobodyUid, std::string(kUnattributedJob)}, use.time_us);
      strangers |= pid != 0 && !use.closed;
      continue;
    }
    report.ChargeTo(use.process->account, use.time_us);
    std::optional<uint64_t> charged_us = ChargedUs(*use.process, state);
    if (charged_us) *charged_us += use.time_us;
    SetChargedUs(*use.process, charged_us, living);
    report.processes.push_back(std::move(use));
  }
  state.mutable_processes()->swap(*living.mutable_processes());
  if (!strangers) return;
  report.condition.notes.emplace_back(
      "some processes are not in procfs, so their time is unattributed; run acceld in the host's "
      "pid namespace, or give it the host's --procfs");
}

}  // namespace accelstat::nvml
