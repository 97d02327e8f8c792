#include "driver/sources/drm/client_tally.h"

#include <algorithm>

#include "driver/host/cgroup.h"
#include "driver/ledger/process_table.h"
#include "driver/report/counters.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

// A client can be out of sight for a while, as when it is on its way through a socket. It must not
// then be charged from 0 again.
constexpr size_t kGoneClientsKept = 256;

// An engine's name is a key of the saved state, which takes only UTF-8.
std::string EngineName(const std::string& name) { return PrintableWithin(name, kMaxJobBytes); }

uint64_t ValueOr0(const google::protobuf::Map<std::string, uint64_t>& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? 0 : found->second;
}

// Ids start again when a driver is loaded again. A reused id with a new owner and lower counters is
// a new client.
bool IsReusedId(Holders holders, const DrmState::Client& client) {
  if (holders.empty() || !client.has_gone_at_ns() || IsOwner(*LikelyOwner(holders, client), client))
    return false;
  return std::ranges::any_of(holders[0]->info.engines, [&](const auto& entry) {
    const auto& [name, engine] = entry;
    const uint64_t charged =
        ValueOr0(engine.busy_ns ? client.busy_ns() : client.busy_cycles(), EngineName(name));
    return charged > (engine.busy_ns ? engine.busy_ns : engine.busy_cycles).value_or(UINT64_MAX);
  });
}

// Earlier releases knew a client by the last id in its fdinfo.
void RenameSecondId(const Sighting& sighting, DrmState& state) {
  auto& clients = *state.mutable_clients();
  const uint64_t id = sighting.info.client_id.value_or(0),
                 second = sighting.info.second_client_id.value_or(id);
  if (clients.contains(id) || !clients.contains(second)) return;
  const DrmState::Client client = clients[second];
  if (client.has_payer() || !IsOwner(*sighting.process, client)) return;
  clients.erase(second);
  clients[id] = client;
}

void NoteGone(const std::set<uint64_t>& sighted, const std::set<pid_t>& unread, uint64_t now_ns,
              DrmState& state) {
  std::vector<std::pair<uint64_t, uint64_t>> gone;  // Since when, and the id.
  for (auto& [id, client] : *state.mutable_clients()) {
    const bool may_be_held = sighted.contains(id) || unread.contains(client.owner_pid());
    if (!may_be_held && !client.has_gone_at_ns()) client.set_gone_at_ns(now_ns);
    if (client.has_gone_at_ns()) gone.emplace_back(client.gone_at_ns(), id);
  }
  std::ranges::sort(gone, std::greater());
  for (size_t i = kGoneClientsKept; i < gone.size(); ++i) {
    // Keep those that this reading missed, however many: it may have failed to list processes.
    if (gone[i].first != now_ns) state.mutable_clients()->erase(gone[i].second);
  }
}

// What is in memory now, or else all that it has allocated.
std::optional<uint64_t> BytesIn(const DrmRegion& region) {
  return region.resident ? region.resident : region.total;
}

// Adds a client's memory to the device's, and returns it.
std::optional<uint64_t> AddMemory(const Fdinfo& info, std::vector<RegionUse>& regions) {
  std::optional<uint64_t> sum;
  for (const auto& [name, region] : info.regions) {
    const bool counts_twice = info.allocated_bytes && info.regions.size() == 1;
    const std::optional<uint64_t> bytes = counts_twice ? info.allocated_bytes : BytesIn(region);
    if (!bytes) continue;
    sum = sum.value_or(0) + *bytes;
    const std::string shown = PrintableWithin(name, kMaxJobBytes);
    auto use = std::ranges::find(regions, shown, &RegionUse::name);
    if (use == regions.end() && regions.size() == kMaxDrmRegions) continue;
    if (use == regions.end()) use = regions.insert(use, {shown});
    use->used_bytes += *bytes;
  }
  return sum;
}

// panthor multiplies ticks by 10^9 in 64 bits, so its time wraps at 2^64 / the timer's rate. A step
// back of less than this is noise.
constexpr uint64_t kLeastWrapNs = 1'000'000'000;

// Most boards' timers have 24 MHz. From a value far from that wrap, the way to it is unknown.
uint64_t TimeToTheWrap(uint64_t busy_ns) {
  constexpr uint64_t kWrapNs = UINT64_MAX / 24'000'000, kNearNs = 10'000'000'000;
  return kWrapNs - busy_ns < kNearNs ? kWrapNs - busy_ns : 0;
}

uint64_t PerSecond(uint64_t count, uint64_t per) {
  return std::min<uint64_t>(Scaled(count, 1'000'000'000, per), INT64_MAX);
}

}  // namespace

void ClientTally::Charge(const Clients& clients, bool first, uint64_t now_ns, DrmState& state,
                         Report& report) {
  NoteClocks(clients.sightings);
  fault_.clear();
  std::map<uint64_t, Witnesses> by_id;
  for (const Sighting& sighting : clients.sightings) {
    RenameSecondId(sighting, state);
    by_id[sighting.info.client_id.value_or(0)].holders.push_back(&sighting);
  }
  for (const auto& [id, traced] : clients.traced) by_id[id].traced = &traced;

  std::set<uint64_t> sighted;
  for (const auto& [id, witnesses] : by_id) {
    const auto& [holders, traced] = witnesses;
    // One that has only been opened needs no room in the state.
    if (holders.empty() && !traced->has_work && traced->used_at_ns == 0) {
      report.processes.push_back({traced->owner});
      continue;
    }
    const auto saved = state.clients().find(id);
    const bool was_open = saved != state.clients().end() && !saved->second.has_gone_at_ns();
    ProcessUse& use = report.processes.emplace_back(ChargeClient(id, witnesses, first, state));
    std::vector<RegionUse> freed;
    if (!holders.empty()) {
      use.memory_bytes =
          AddMemory(holders.back()->info, use.closed ? freed : report.condition.memory);
      memos_[id].memory_bytes = use.memory_bytes.value_or(0);
    }
    if (std::optional<Hold> hold =
            HoldOf(use, witnesses, clients, was_open, state.clients().at(id))) {
      hold->memory_bytes = memos_[id].memory_bytes;
      report.AddHold(*std::move(hold));
    }
    report.ChargeTo(use.process->account, use.time_us);
    for (const EngineTime& engine : use.engines) AddEngineTime(engine, report.engines);
    if (!use.closed || use.left_work) sighted.insert(id);
    if (traced != nullptr && traced->spent) state.mutable_clients()->erase(id);
  }
  for (const auto& [process, was_open] : clients.silent) {
    if (OnlyKeepsDescriptors(*process)) continue;
    report.AddHold({process->account, was_open ? std::optional(0) : std::nullopt, kStillHeld});
  }
  std::erase_if(memos_, [&by_id](const auto& entry) { return !by_id.contains(entry.first); });
  const std::set<pid_t>& unread = clients.unread;
  NoteGone(sighted, unread, now_ns, state);
  const auto was_unread = std::exchange(*state.mutable_unread_pids(), {});
  for (const pid_t pid : was_unread) {
    if (unread.contains(pid)) state.add_unread_pids(pid);
  }
}

// A monitor opens the device too, but never works, and has no memory beyond what each client gets.
std::optional<Hold> ClientTally::HoldOf(const ProcessUse& use, const Witnesses& witnesses,
                                        const Clients& clients, bool was_open,
                                        const DrmState::Client& client) const {
  const auto& [holders, traced] = witnesses;
  const Account& account = use.process->account;
  const auto has_time = [](const auto& engine) { return engine.second > 0; };
  const bool has_worked =
      std::ranges::any_of(client.busy_ns(), has_time) || (traced != nullptr && traced->has_work);
  const bool tells_nothing = !holders.empty() && holders[0]->info.engines.empty() &&
                             holders[0]->info.regions.empty() && !quirks_.lists_used_engines_only &&
                             !uses_scheduler_.value_or(false);
  const bool holds = has_worked || use.memory_bytes > kMostBytesOfMonitor || tells_nothing ||
                     clients.computing.contains(use.process->pid) || IsSchedulersJob(account.job);
  if (!holds || OnlyKeepsDescriptors(*use.process)) return std::nullopt;
  Hold hold{account, was_open ? std::optional(0) : std::nullopt, kStillHeld};
  if (traced != nullptr && traced->seen_opened) hold.from_ns = traced->opened_at_ns;
  if (use.closed && !use.left_work)
    hold.until_ns = traced != nullptr ? traced->used_at_ns : holders[0]->at_ns;
  return hold;
}

// All clients show the same clock, so its rate also serves for a client that is new.
void ClientTally::NoteClocks(const std::vector<Sighting>& sightings) {
  std::map<std::string, std::pair<uint64_t, uint64_t>>
      latest;  // The cycles, and when they were read.
  for (const Sighting& sighting : sightings) {
    for (const auto& [name, engine] : sighting.info.engines) {
      if (engine.total_cycles)
        latest[name] = std::max(latest[name], {*engine.total_cycles, sighting.at_ns});
    }
  }
  for (const auto& [name, reading] : latest) {
    const auto [cycles, now_ns] = reading;
    const auto [entry, added] = clocks_.try_emplace(name, EngineClock{cycles, now_ns});
    EngineClock& clock = entry->second;
    if (cycles == clock.cycles || now_ns <= clock.at_ns) continue;
    if (cycles > clock.cycles) clock.hz = PerSecond(cycles - clock.cycles, now_ns - clock.at_ns);
    clock.cycles = cycles;
    clock.at_ns = now_ns;
  }
}

ProcessUse ClientTally::ChargeClient(uint64_t id, const Witnesses& witnesses, bool first,
                                     DrmState& state) {
  const Holders holders = witnesses.holders;
  const TracedClient* traced = witnesses.traced;
  const bool seen_opened = traced != nullptr && traced->seen_opened;
  DrmState::Client& client = (*state.mutable_clients())[id];
  // What the state has of a client that this daemon saw opened is of another, with the same id.
  if (seen_opened ? !memos_.contains(id) : IsReusedId(holders, client)) client.Clear();
  client.clear_gone_at_ns();
  Memo& memo = memos_[id];

  ProcessUse use{memo.owner.Choose(LikelyOwner(holders, client), traced, client)};
  const bool is_past = holders.empty() || holders[0]->is_past;
  use.closed = traced != nullptr ? traced->closed : is_past;
  const bool was_unread = std::ranges::any_of(holders, [&](const Sighting* holder) {
    return std::ranges::count(state.unread_pids(), holder->process->pid) > 0;
  });
  const bool uncharged = client.busy_ns().empty() && !seen_opened && (first || was_unread);
  const bool counted = ChargeCounters(holders, uncharged, client, state, use);
  if (traced == nullptr) return use;

  if (traced->has_work) uses_scheduler_ = true;
  if (seen_opened && use.time_us > 0 && !uses_scheduler_) uses_scheduler_ = false;
  use.left_work = traced->closed && traced->running_ns > 0;
  const uint64_t done_us =
      (quirks_.firmware_schedules ? traced->serial_ns : traced->done_ns) / 1000;
  memo.covered_us += use.time_us;
  if (counted) {
    // Some counters include running work and others lag, so their growth says how far they reach.
    // Bounds keep a counter that drifts from the events from being made up for at the end.
    const uint64_t most_us = done_us + traced->running_ns / 1000;
    const bool keeps_up = memo.done_us + use.time_us >= done_us;
    const uint64_t least_us = keeps_up ? done_us : memo.done_us;
    memo.covered_us = uncharged ? most_us : std::min(std::max(memo.covered_us, least_us), most_us);
  }
  memo.done_us = done_us;
  if (counted && !is_past && !use.closed) return use;
  if (const uint64_t time_us = Raise(memo.covered_us, done_us); time_us > 0) {
    client.set_ahead_us(client.ahead_us() + time_us);
    AddEngineTime({kSchedulerEngine, time_us}, use.engines);
    use.time_us += time_us;
    from_events_ = true;
  }
  return use;
}

bool ClientTally::ChargeCounters(Holders holders, bool uncharged, DrmState::Client& client,
                                 DrmState& state, ProcessUse& use) {
  bool has_counters = quirks_.lists_used_engines_only && !holders.empty(), all_told = true;
  for (const Sighting* holder : holders) {
    for (const auto& [name, engine] : holder->info.engines) {
      if (!engine.busy_ns && !engine.busy_cycles) continue;
      const std::optional<uint64_t> growth_us =
          ChargeEngine(client, name, engine, uncharged, state);
      has_counters = true;
      all_told &= growth_us.has_value();
      const uint64_t paid_us = std::min(growth_us.value_or(0), client.ahead_us());
      client.set_ahead_us(uncharged ? 0 : client.ahead_us() - paid_us);
      const uint64_t time_us = growth_us.value_or(0) - paid_us;
      const auto capacity = std::min<uint64_t>(engine.capacity.value_or(1), UINT32_MAX);
      AddEngineTime({EngineName(name), time_us, static_cast<uint32_t>(capacity)}, use.engines);
      use.time_us += time_us;
    }
  }
  return has_counters && all_told;
}

std::optional<uint64_t> ClientTally::ChargeEngine(DrmState::Client& client, const std::string& name,
                                                  const DrmEngine& engine, bool uncharged,
                                                  DrmState& state) {
  const std::string key = EngineName(name);
  uint64_t& charged_ns = (*client.mutable_busy_ns())[key];
  const uint64_t before_ns = charged_ns;
  gives_time_ = true;
  if (engine.busy_ns) {
    if (quirks_.time_wraps && *engine.busy_ns > 0 && *engine.busy_ns + kLeastWrapNs < before_ns) {
      charged_ns = *engine.busy_ns;
      return (TimeToTheWrap(before_ns) + charged_ns) / 1000;
    }
    // A first value is not charged, so only all ones is known to be wrong.
    const bool checked = !uncharged || *engine.busy_ns == UINT64_MAX;
    if (checked && !IsPossible(*engine.busy_ns - std::min(*engine.busy_ns, before_ns), name))
      return std::nullopt;
    Raise(charged_ns, *engine.busy_ns);
  } else {
    from_cycles_ = true;
    const auto clock = clocks_.find(name);
    const uint64_t hz = (clock == clocks_.end() ? engine.max_hz : clock->second.hz)
                            .value_or(ValueOr0(state.engine_hz(), key));
    uint64_t& charged_cycles = (*client.mutable_busy_cycles())[key];
    const uint64_t counter = std::max(engine.busy_cycles.value_or(0), charged_cycles);
    if (uncharged) charged_cycles = counter;
    if (counter == charged_cycles) return 0;
    // Until the rate is known, the cycles wait.
    if (hz == 0 || !IsPossible(PerSecond(counter - charged_cycles, hz), name)) return std::nullopt;
    charged_ns += PerSecond(Raise(charged_cycles, counter), hz);
    (*state.mutable_engine_hz())[key] = hz;
  }
  // From the totals, so that parts of a microsecond are not lost.
  return uncharged ? 0 : charged_ns / 1000 - before_ns / 1000;
}

bool ClientTally::IsPossible(uint64_t growth_ns, const std::string& engine) {
  if (growth_ns / 1000 <= kMostGrowthUs) return true;
  fault_ = fmt::format("the time of engine {} jumps by over ten years, and is not charged",
                       Quote(engine));
  return false;
}

}  // namespace accelstat
