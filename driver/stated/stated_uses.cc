#include "driver/stated/stated_uses.h"

#include <spdlog/spdlog.h>

#include <cmath>

#include "driver/ledger/uid_table.h"
#include "driver/report/counters.h"

namespace accelstat {
namespace {

absl::Status CheckUse(const accel::v1::UseRequest& request) {
  if (!(request.busy() >= 0 && request.busy() <= 1)) {
    return Invalid("busy is {}, but must be a share from 0 to 1, such as 0.25", request.busy());
  }
  if (request.uid() == kNobodyUid || request.uid() == kOverflowUid) {
    return Invalid("uid {} is reserved; choose another", request.uid());
  }
  if (std::max(request.start_ns(), request.duration_ns()) > kMaxDurationNs) {
    return Invalid("a use may start within ten years, and last for as long");
  }
  if (request.has_duration_ns() && request.duration_ns() == 0) {
    return Invalid("the duration is 0; leave it out for a use that lasts until it is ended");
  }
  if (request.pid() < 0) return Invalid("{} is no pid", request.pid());
  return request.job().empty() ? absl::OkStatus() : CheckJobName(request.job());
}

}  // namespace

std::pair<StatedUses::Loads::iterator, StatedUses::Loads::iterator> StatedUses::LoadsOf(
    const Use& use) {
  const uint64_t from_ns = std::max(use.from_ns, now_ns_);
  for (const uint64_t at_ns : {from_ns, use.until_ns}) {
    const Load before = std::prev(loads_.upper_bound(at_ns))->second;
    loads_.emplace(at_ns, before);
  }
  return {loads_.find(from_ns), loads_.find(use.until_ns)};
}

absl::StatusOr<accel::v1::Use> StatedUses::Add(const accel::v1::UseRequest& request) {
  ACCEL_ASSIGN(accel::v1::Use added, Insert(kept_.last_id() + 1, request));
  ((*kept_.mutable_uses())[added.id()] = request).set_start_ns(added.start_ns());
  kept_changed_ = true;
  return added;
}

void StatedUses::Restore(const accel::state::Stated& saved) {
  kept_.set_last_id(std::max(kept_.last_id(), saved.last_id()));
  kept_changed_ = !saved.uses().empty();
  for (const auto& [id, before] :
       std::map<uint64_t, accel::v1::UseRequest>(saved.uses().begin(), saved.uses().end())) {
    accel::v1::UseRequest use = before;
    const uint64_t passed_ns = saved.now_ns() - std::min(saved.now_ns(), use.start_ns());
    if (use.has_duration_ns() && use.duration_ns() <= passed_ns) continue;
    if (use.has_duration_ns()) use.set_duration_ns(use.duration_ns() - passed_ns);
    use.set_start_ns(use.start_ns() + passed_ns - saved.now_ns());
    // A new scenario may have taken its id, or its memory.
    const auto added = Insert(id <= scenario_uses_ ? kept_.last_id() + 1 : id, use);
    if (added.ok()) ((*kept_.mutable_uses())[added->id()] = use).set_start_ns(added->start_ns());
    if (!added.ok()) spdlog::warn("use {} has ended: {}", id, Message(added.status()));
  }
}

absl::StatusOr<accel::v1::Use> StatedUses::Insert(uint64_t id,
                                                  const accel::v1::UseRequest& request) {
  ACCEL_TRY(CheckUse(request));
  if (waiting_.size() == kMostWaiting) {
    return Error(absl::StatusCode::kResourceExhausted, "the limit of {} uses are waiting to start",
                 kMostWaiting);
  }
  Use use{.busy = static_cast<uint64_t>(std::llround(request.busy() * kAllBusy)),
          .memory_bytes = request.memory_bytes(),
          .from_ns = now_ns_ + request.start_ns()};
  if (request.has_duration_ns()) use.until_ns = use.from_ns + request.duration_ns();
  const auto [first, last] = LoadsOf(use);
  for (auto load = first; load != last; ++load) {
    const uint64_t free_bytes = memory_bytes_ - load->second.memory_bytes;
    if (use.memory_bytes <= free_bytes && load->second.uses < kMostAtOnce) continue;
    return Error(absl::StatusCode::kResourceExhausted, "{}{}",
                 use.memory_bytes > free_bytes
                     ? fmt::format("out of memory: the use needs {} bytes, and {} of {} are free",
                                   use.memory_bytes, free_bytes, memory_bytes_)
                     : fmt::format("the device has the limit of {} uses at once", kMostAtOnce),
                 load->first == now_ns_
                     ? ""
                     : " after " + FormatDurationNs(static_cast<double>(load->first - now_ns_)));
  }
  for (auto load = first; load != last; ++load) {
    ++load->second.uses;
    load->second.memory_bytes += use.memory_bytes;
  }
  use.process = std::make_shared<const HostProcess>(
      HostProcess{request.pid(), id, {request.uid(), request.job()}, "(stated)"});
  accel::v1::Use added;
  added.set_id(id);
  kept_.set_last_id(std::max(kept_.last_id(), id));
  added.set_start_ns(use.from_ns);
  waiting_[{added.start_ns(), id}] = std::move(use);
  if (request.start_ns() == 0) TakeChanges();
  return added;
}

absl::Status StatedUses::AddAll(const accel::v1::KeptScenario& scenario, uint32_t device) {
  for (const auto& stated : scenario.stated()) {
    if (stated.has_device() && stated.device() != device) continue;
    if (const absl::Status status = Insert(++scenario_uses_, stated.use()).status(); !status.ok()) {
      return Invalid("{}: the tenant with uid {} on device {}: {}", Printable(scenario.name()),
                     stated.use().uid(), device, Message(status));
    }
  }
  return absl::OkStatus();
}

absl::Status StatedUses::End(uint64_t id) {
  if (id == 0 || id > kept_.last_id())
    return Error(absl::StatusCode::kNotFound, "there is no use {}", id);
  const auto waiting =
      std::ranges::find_if(active_.contains(id) ? waiting_.end() : waiting_.begin(), waiting_.end(),
                           [id](const auto& entry) { return entry.first.second == id; });
  if (waiting == waiting_.end() && !active_.contains(id)) return absl::OkStatus();
  Use& use = waiting != waiting_.end() ? waiting->second : active_[id];
  for (auto [load, last] = LoadsOf(use); load != last; ++load) {
    --load->second.uses;
    load->second.memory_bytes -= use.memory_bytes;
  }
  use.until_ns = now_ns_;
  kept_changed_ |= kept_.mutable_uses()->erase(id) > 0;
  if (waiting != waiting_.end()) waiting_.erase(waiting);
  TakeChanges();
  return absl::OkStatus();
}

void StatedUses::SetAway(bool away) {
  if (away == away_) return;
  TakeChanges();
  away_ = away;
}

void StatedUses::SetPid(uint64_t id, pid_t pid) {
  HostProcess process = *active_.at(id).process;
  process.pid = pid;
  active_.at(id).process = std::make_shared<const HostProcess>(std::move(process));
}

uint64_t StatedUses::BusyIn(const Use& use, uint64_t span_ns) const {
  return away_ ? 0 : Scaled(span_ns, use.busy, std::max(asked_, kAllBusy));
}

// Books the time at the old shares, and then ends and begins the uses that are due.
void StatedUses::TakeChanges() {
  for (auto& [id, use] : active_) use.busy_ns += BusyIn(use, now_ns_ - changed_at_ns_);
  changed_at_ns_ = now_ns_;
  std::erase_if(active_, [this](const auto& entry) {
    if (entry.second.until_ns > now_ns_) return false;
    // One that has run its course may stay in the state, so that is written only with the last.
    kept_changed_ |= kept_.mutable_uses()->erase(entry.first) > 0 && kept_.uses().empty();
    asked_ -= ended_.emplace_back(entry.second).busy;
    return true;
  });
  while (!waiting_.empty() && waiting_.begin()->first.first <= now_ns_) {
    auto begun = waiting_.extract(waiting_.begin());
    asked_ += begun.mapped().busy;
    active_[begun.key().second] = std::move(begun.mapped());
  }
  loads_.erase(loads_.begin(), std::prev(loads_.upper_bound(now_ns_)));
}

uint64_t StatedUses::next_change_ns() const {
  uint64_t next_ns = waiting_.empty() ? kNever : waiting_.begin()->first.first;
  for (const auto& [id, use] : active_) next_ns = std::min(next_ns, use.until_ns);
  return next_ns;
}

uint64_t StatedUses::end_ns() const {
  uint64_t end_ns = now_ns_;
  for (auto load = loads_.rbegin(); load != loads_.rend(); end_ns = (load++)->first) {
    if (load->second.uses > 0) return std::max(end_ns, now_ns_);
  }
  return now_ns_;
}

uint64_t StatedUses::Pass(Report& report, uint64_t room_us) {
  const uint64_t from_ns = now_ns_, to_ns = std::max(report.condition.simulated_ns, now_ns_);
  for (uint64_t next_ns = 0; (next_ns = next_change_ns()) <= to_ns;) {
    now_ns_ = next_ns;
    TakeChanges();
  }
  now_ns_ = to_ns;
  if (std::exchange(kept_changed_, false)) report.stated = kept_;

  const size_t first = report.usage.size();
  uint64_t all_us = 0;
  const auto charge = [&](Use& use, uint64_t busy_ns, uint64_t until_ns) {
    const Account& account = use.process->account;
    const uint64_t time_us = Raise(use.charged_us, (busy_ns + 500) / 1000);
    all_us += time_us;
    report.ChargeTo(account, time_us);
    if (time_us > 0 && !report.step) report.steady.insert(account);
    if (away_) return;
    report.AddHold({account, std::max(use.from_ns, from_ns), until_ns, use.memory_bytes});
  };
  for (Use& use : ended_) charge(use, use.busy_ns, use.until_ns);
  ended_.clear();
  for (auto& [id, use] : active_) {
    charge(use, use.busy_ns + BusyIn(use, now_ns_ - changed_at_ns_), kStillHeld);
  }
  if (all_us <= room_us) return all_us;
  uint64_t kept_us = 0;
  for (Usage& usage : std::span(report.usage).subspan(first)) {
    kept_us += usage.amount.time_us = Scaled(usage.amount.time_us, room_us, all_us);
  }
  return kept_us;
}

void StatedUses::ListProcesses(Report& report) {
  if (away_) return ForgetListed();
  for (auto& [id, use] : active_) {
    report.processes.push_back(
        {.process = use.process,
         .time_us = Raise(use.listed_us, use.charged_us),
         .memory_bytes = use.memory_bytes,
         .idle_since_ns = use.busy == 0 ? std::max<uint64_t>(use.from_ns, 1) : 0});
  }
}

void StatedUses::ForgetListed() {
  for (auto& [id, use] : active_) use.listed_us = 0;
}

}  // namespace accelstat
