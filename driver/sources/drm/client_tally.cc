#include "driver/sources/drm/client_tally.h"

#include <algorithm>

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

// These open a device for a session and keep a copy, but give it no work. They must be root's,
// since a user can give any name to a unit.
bool OnlyKeepsDescriptors(const HostProcess& process) {
  const std::string& job = process.account.job;
  return process.account.uid == 0 &&
         (process.pid == 1 || job == "unit:init.scope" || job == "unit:systemd-logind.service" ||
          job == "unit:seatd.service");
}

bool IsOwner(const HostProcess& process, const DrmState::Client& client) {
  return client.owner_pid() == process.pid && client.owner_start() == process.start;
}

// The kernel names no owner. So the one that has been charged stays the owner while it holds the
// client. A new one is a user's process before root's, and a parent before the child that it
// forked.
const Sighting& ChooseOwner(const std::vector<const Sighting*>& holders,
                            const DrmState::Client& client) {
  const auto rank = [&](const Sighting* holder) {
    const HostProcess& process = *holder->process;
    return std::tuple(OnlyKeepsDescriptors(process), !IsOwner(process, client),
                      process.account.uid == 0, process.start, process.ancestors.size(),
                      process.pid);
  };
  return **std::ranges::min_element(holders, {}, rank);
}

// Ids start again when a driver is loaded again. A reused id with a new owner and lower counters is
// a new client.
bool IsReusedId(const Sighting& owner, const DrmState::Client& client) {
  if (!client.has_gone_at_ns() || IsOwner(*owner.process, client)) return false;
  return std::ranges::any_of(owner.info.engines, [&](const auto& entry) {
    const auto& [name, engine] = entry;
    const uint64_t charged =
        ValueOr0(engine.busy_ns ? client.busy_ns() : client.busy_cycles(), EngineName(name));
    return charged > (engine.busy_ns ? engine.busy_ns : engine.busy_cycles).value_or(UINT64_MAX);
  });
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

void ClientTally::Charge(const std::vector<Sighting>& sightings, const std::set<pid_t>& unread,
                         bool first, uint64_t now_ns, DrmState& state, Report& report) {
  NoteClocks(sightings, now_ns);
  fault_.clear();
  std::map<uint64_t, Holders> clients;
  for (const Sighting& sighting : sightings) {
    clients[sighting.info.client_id.value_or(0)].push_back(&sighting);
  }
  std::set<uint64_t> sighted;
  for (const auto& [id, holders] : clients) {
    sighted.insert(id);
    ProcessUse& use = report.processes.emplace_back(ChargeClient(id, holders, first, state));
    use.memory_bytes = AddMemory(holders.back()->info, report.condition.memory);
    report.ChargeTo(use.process->account, use.time_us);
    for (const EngineTime& engine : use.engines) AddEngineTime(engine, report.engines);
  }
  NoteGone(sighted, unread, now_ns, state);
  const auto was_unread = std::exchange(*state.mutable_unread_pids(), {});
  for (const pid_t pid : was_unread) {
    if (unread.contains(pid)) state.add_unread_pids(pid);
  }
}

// All clients show the same clock, so its rate also serves for a client that is new.
void ClientTally::NoteClocks(const std::vector<Sighting>& sightings, uint64_t now_ns) {
  std::map<std::string, uint64_t> latest;
  for (const Sighting& sighting : sightings) {
    for (const auto& [name, engine] : sighting.info.engines) {
      if (engine.total_cycles) latest[name] = std::max(latest[name], *engine.total_cycles);
    }
  }
  for (const auto& [name, cycles] : latest) {
    const auto [entry, added] = clocks_.try_emplace(name, EngineClock{cycles, now_ns});
    EngineClock& clock = entry->second;
    if (cycles == clock.cycles || now_ns == clock.at_ns) continue;
    if (cycles > clock.cycles) clock.hz = PerSecond(cycles - clock.cycles, now_ns - clock.at_ns);
    clock.cycles = cycles;
    clock.at_ns = now_ns;
  }
}

ProcessUse ClientTally::ChargeClient(uint64_t id, const Holders& holders, bool first,
                                     DrmState& state) {
  bool is_new = !state.clients().contains(id);
  DrmState::Client& client = (*state.mutable_clients())[id];
  const Sighting& owner = ChooseOwner(holders, client);
  if (IsReusedId(owner, client)) {
    client.Clear();
    is_new = true;
  }
  const bool was_unread = std::ranges::any_of(holders, [&](const Sighting* holder) {
    return std::ranges::count(state.unread_pids(), holder->process->pid) > 0;
  });
  const bool uncharged = is_new && (first || was_unread);
  client.set_owner_pid(owner.process->pid);
  client.set_owner_start(owner.process->start);
  client.clear_gone_at_ns();

  ProcessUse use{owner.process};
  for (const Sighting* holder : holders) {
    for (const auto& [name, engine] : holder->info.engines) {
      if (!engine.busy_ns && !engine.busy_cycles) continue;
      const uint64_t time_us = ChargeEngine(client, name, engine, uncharged, state);
      const auto capacity = std::min<uint64_t>(engine.capacity.value_or(1), UINT32_MAX);
      AddEngineTime({EngineName(name), time_us, static_cast<uint32_t>(capacity)}, use.engines);
      use.time_us += time_us;
    }
  }
  return use;
}

uint64_t ClientTally::ChargeEngine(DrmState::Client& client, const std::string& name,
                                   const DrmEngine& engine, bool uncharged, DrmState& state) {
  const std::string key = EngineName(name);
  uint64_t& charged_ns = (*client.mutable_busy_ns())[key];
  const uint64_t before_ns = charged_ns;
  gives_time_ = true;
  if (engine.busy_ns) {
    if (wraps_ && *engine.busy_ns > 0 && *engine.busy_ns + kLeastWrapNs < before_ns) {
      charged_ns = *engine.busy_ns;
      return (TimeToTheWrap(before_ns) + charged_ns) / 1000;
    }
    // A first value is not charged, so only all ones is known to be wrong.
    const bool checked = !uncharged || *engine.busy_ns == UINT64_MAX;
    if (checked && !IsPossible(*engine.busy_ns - std::min(*engine.busy_ns, before_ns), name))
      return 0;
    Raise(charged_ns, *engine.busy_ns);
  } else {
    from_cycles_ = true;
    const auto clock = clocks_.find(name);
    const uint64_t hz = (clock == clocks_.end() ? engine.max_hz : clock->second.hz)
                            .value_or(ValueOr0(state.engine_hz(), key));
    uint64_t& charged_cycles = (*client.mutable_busy_cycles())[key];
    const uint64_t counter = std::max(engine.busy_cycles.value_or(0), charged_cycles);
    if (uncharged) charged_cycles = counter;
    // Until the rate is known, the cycles wait.
    if (hz == 0 || counter == charged_cycles) return 0;
    if (!IsPossible(PerSecond(counter - charged_cycles, hz), name)) return 0;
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
