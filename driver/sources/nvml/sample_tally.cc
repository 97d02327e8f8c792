#include "driver/sources/nvml/sample_tally.h"

#include <algorithm>

#include "driver/ledger/process_table.h"
#include "driver/report/counters.h"

namespace accelstat::nvml {
namespace {

// Nothing if its time from before accounting began is unknown.
std::optional<uint64_t> ChargedUs(const HostProcess& process, const State& state) {
  const auto found = state.processes().find(process.pid);
  if (found == state.processes().end() || found->second.start() != process.start) return 0;
  return found->second.has_charged_us() ? std::optional(found->second.charged_us()) : std::nullopt;
}

void AddTime(const char* engine, uint64_t time_us, ProcessUse& use) {
  use.time_us += time_us;
  AddEngineTime({engine, time_us}, use.engines);
}

// NVML's accounting gives only a whole percentage of a process's life.
struct Life {
  uint64_t age_us, percent;
  uint64_t least_busy_us() const { return age_us / 100 * (std::max<uint64_t>(percent, 1) - 1); }
  uint64_t most_busy_us() const { return age_us / 100 * std::min<uint64_t>(percent + 1, 100); }
};

std::optional<Life> LifeOf(const Visit& visit, uint32_t pid) {
  const std::optional<AccountingStats> stats = visit.library.Accounting(visit.gpu, pid);
  if (!stats) return std::nullopt;
  const auto now_us = static_cast<uint64_t>(visit.now.unix_us);
  const uint64_t age_us = now_us - std::min(now_us, stats->start_unix_us);
  // The wall clock goes on while the machine is suspended.
  const uint64_t awake_us = age_us - std::min(age_us, visit.now.suspended_ns / 1000);
  return Life{stats->running != 0 ? awake_us : std::min(awake_us, stats->time_ms * 1000),
              stats->gpu_percent};
}

std::string WhyNoSamples(const absl::Status& status) {
  const char* advice = absl::IsPermissionDenied(status) ? "; run acceld as root"
                       : absl::IsUnimplemented(status)
                           ? "; NVML has none per process with MIG, or before Maxwell"
                           : "";
  return fmt::format("{}{}", Message(status), advice);
}

}  // namespace

void SampleTally::Charge(const Visit& visit, const absl::StatusOr<Library::Processes>& running,
                         const Stretch& stretch, bool first, State& state, Report& report) {
  NoteHolders(running.value_or(Library::Processes()), visit.now.awake_ns, state);
  for (const ProcessSample& sample : stretch.named.value_or(std::vector<ProcessSample>())) {
    if (holders_.contains(sample.pid)) continue;
    // It has come and gone since the last reading, so procfs may have another process by its pid.
    holders_[sample.pid].use = {.process = events_->NvidiaOpener(static_cast<pid_t>(sample.pid)),
                                .closed = true};
    if (!holders_[sample.pid].use.process) Identify(sample.pid);
  }
  for (size_t engine = 0; !first && engine < std::size(kEngines); ++engine) {
    if (stretch.busy_us[engine] == 0) continue;
    const uint64_t ownerless_us = Share(stretch, engine, running.ok());
    report.ChargeTo(Unattributed(), ownerless_us);
    AddEngineTime({kEngines[engine].name, ownerless_us}, report.engines);
  }
  if (!first && stretch.missed_us > 0) {
    const bool caught_up = CatchUp(visit, stretch.missed_us, state);
    lost_time_ |= !caught_up;
    report.gap = {has_read_ ? gap::kStalled : gap::kDown, !caught_up};
  }
  has_read_ = true;

  std::vector<std::string>& notes = report.condition.notes;
  report.condition.bases.time = stretch.has_time ? Basis::kEstimated : Basis::kUnknown;
  if (!stretch.named.ok()) {
    notes.push_back(fmt::format(
        "{}: {}", stretch.has_time ? "time is unattributed unless one process is alone" : "no time",
        WhyNoSamples(stretch.named.status())));
  }
  const absl::Status hears = events_->hears_nvidia();
  notes.push_back(
      hears.ok()
          ? "the owners of short processes are known from kernel events (BPF)"
          : fmt::format("processes are polled, so the time of a short one may be unattributed: {}",
                        Message(hears)));
  if (lost_time_) {
    notes.emplace_back(
        "time from while acceld was down is missing; to keep it in future, run as root: "
        "nvidia-smi --accounting-mode=1");
  }
  if (!running.ok()) notes.push_back(fmt::format("no processes: {}", Message(running.status())));
  Book(visit, first, state, report);
}

// Each time afresh, since a process may have moved to another job or uid.
SampleTally::Holder& SampleTally::Identify(uint32_t pid) {
  Holder& holder = holders_[pid];
  std::optional<HostProcess> process =
      procfs_.Identify(static_cast<pid_t>(pid), holder.use.process.get());
  if (process) holder.use.process = std::make_shared<const HostProcess>(*std::move(process));
  if (!holder.use.process) holder.use.process = events_->NvidiaOpener(static_cast<pid_t>(pid));
  return holder;
}

void SampleTally::NoteHolders(const Library::Processes& running, uint64_t now_ns,
                              const State& state) {
  for (const auto& [pid, saved] : state.processes()) {
    if (!has_read_) holders_.try_emplace(static_cast<uint32_t>(pid));
  }
  for (auto& [pid, holder] : holders_) {
    if (!holder.use.closed) holder.gone_at_ns = now_ns;
    holder.use = {.process = holder.use.process, .closed = true};
  }
  for (const auto& [pid, process] : running) {
    Holder& holder = Identify(pid);
    holder.use.memory_bytes = process.memory_bytes;
    holder.use.closed = false;
    holder.uses_mps = process.uses_mps;
    has_mps_ |= process.uses_mps;
  }
}

uint64_t SampleTally::Share(const Stretch& stretch, size_t engine, bool knows_holders) {
  const auto [name, type, percent] = kEngines[engine];
  uint64_t left_us = stretch.busy_us[engine];
  const auto give = [&, name = name](Holder& holder, uint64_t time_us) {
    ProcessUse* payer = Payer(holder);
    if (payer == nullptr) return;
    AddTime(name, time_us, *payer);
    left_us -= time_us;
  };
  if (knows_holders && holders_.size() == 1) {
    give(holders_.begin()->second, left_us);
    return left_us;
  }
  // In halves of a percent: a process that is named has worked, even if its mean rounds to 0.
  Named now;
  for (const ProcessSample& sample : stretch.named.value_or(std::vector<ProcessSample>())) {
    const bool all_rounded = sample.sm + sample.encoder + sample.decoder == 0;
    if (sample.*percent > 0) now.halves[sample.pid] += 2 * uint64_t{sample.*percent};
    if (all_rounded) ++now.halves[sample.pid];
  }
  // A sample names a process only if one was active at its instant, so light work often has no
  // name for a while. A whole second of work without one is not chance.
  Named& named = named_[engine];
  if (now.halves.empty()) now = {named.halves, named.nameless_us + left_us};
  named = std::move(now);
  if (named.nameless_us > kUsPerSecond) named.halves.clear();
  uint64_t all_halves = 0;
  for (const auto& [pid, halves] : named.halves) all_halves += halves;
  for (const auto& [pid, halves] : named.halves) {
    const auto holder = holders_.find(pid);
    if (holder == holders_.end()) continue;
    give(holder->second, Scaled(stretch.busy_us[engine], halves, all_halves));
  }
  return left_us;
}

// The samples name an MPS server in place of its clients, so only a sole client is known to have
// done the work. Any process can take the server's name, so that alone proves nothing.
ProcessUse* SampleTally::Payer(Holder& holder) {
  if (!holder.use.process) return nullptr;
  if (!holder.use.process->command.starts_with("nvidia-cuda-mps")) return &holder.use;
  // The server holds less memory than a program that computes.
  has_mps_ |= holder.use.process->account.uid == 0 &&
              holder.use.memory_bytes.value_or(UINT64_MAX) < 64 << 20;
  if (!has_mps_) return &holder.use;
  std::vector<ProcessUse*> clients;
  for (auto& [pid, other] : holders_) {
    if (other.uses_mps && &other != &holder) clients.push_back(&other.use);
  }
  if (clients.empty()) return nullptr;
  const bool one_account = std::ranges::all_of(clients, [&](const ProcessUse* client) {
    return client->process && client->process->account == clients[0]->process->account;
  });
  return one_account ? clients[0] : nullptr;
}

// Adds what each process is sure to have used before the driver's oldest sample. Returns whether
// that can be told of all.
bool SampleTally::CatchUp(const Visit& visit, uint64_t missed_us, const State& state) {
  bool all = true;
  for (auto& [pid, holder] : holders_) {
    if (!holder.use.process) continue;
    const std::optional<Life> life = LifeOf(visit, pid);
    const std::optional<uint64_t> charged_us = ChargedUs(*holder.use.process, state);
    all &= life && charged_us;
    if (!life || !charged_us || Payer(holder) != &holder.use) continue;
    const uint64_t busy_us = life->least_busy_us();
    const uint64_t time_us =
        std::min(busy_us - std::min(busy_us, *charged_us + holder.use.time_us), missed_us);
    AddTime("sm", time_us, holder.use);
    missed_us -= time_us;
  }
  return all;
}

void SampleTally::Book(const Visit& visit, bool first, State& state, Report& report) {
  State living;
  bool strangers = false;
  for (auto& [pid, holder] : holders_) {
    const ProcessUse& use = holder.use;
    strangers |= !use.process && !use.closed;
    if (!use.process) continue;
    for (const EngineTime& engine : use.engines) AddEngineTime(engine, report.engines);
    report.ChargeTo(use.process->account, use.time_us);
    if (!use.closed || use.time_us > 0) report.processes.push_back(use);
    if (use.closed) continue;
    const auto known = state.processes().find(use.process->pid);
    const bool held_before =
        known != state.processes().end() && known->second.start() == use.process->start;
    // An MPS server only keeps the GPU for its clients, and a display server opens every GPU.
    const bool only_watches = use.process->account.job.starts_with("unit:") &&
                              use.memory_bytes.value_or(UINT64_MAX) <= kMostBytesOfMonitor;
    if (Payer(holder) == &use && !only_watches) {
      report.AddHold({use.process->account, held_before ? std::optional(0) : std::nullopt,
                      kStillHeld, use.memory_bytes.value_or(0)});
    }
    std::optional<uint64_t> charged_us = ChargedUs(*use.process, state);
    if (first) {
      const std::optional<Life> life = LifeOf(visit, pid);
      charged_us = life ? std::optional(life->most_busy_us()) : std::nullopt;
    }
    State::Process& saved = (*living.mutable_processes())[use.process->pid];
    saved.set_start(use.process->start);
    if (charged_us) saved.set_charged_us(*charged_us + use.time_us);
  }
  state.mutable_processes()->swap(*living.mutable_processes());
  std::erase_if(holders_, [&state](const auto& entry) {
    return entry.second.use.closed && entry.second.gone_at_ns <= state.charged_to_ns();
  });
  if (has_mps_) {
    report.condition.notes.emplace_back(
        "MPS hides which of its clients works, so their time is unattributed unless they are of "
        "one uid and job");
  }
  if (!strangers) return;
  report.condition.notes.emplace_back(
      "some processes are not in procfs, so their time is unattributed; run acceld in the host's "
      "pid namespace, or give it the host's --procfs");
}

}  // namespace accelstat::nvml
