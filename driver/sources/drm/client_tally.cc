#include "driver/sources/drm/client_tally.h"

#include <algorithm>

#include "driver/ledger/process_table.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

// A client can be out of sight for a while, as when it is on its way through a socket. It must not
// then be charged from 0 again.
constexpr size_t kGoneClientsKept = 256;

std::string KeyOf(std::string_view kind, uint64_t number) {
  return fmt::format("{}/{}", kind, number);
}

std::string CounterKey(uint64_t id, std::string_view unit, std::string_view engine) {
  return fmt::format("counter/{}/{}/{}", id, unit, engine);
}

// The numbers N and values of the baselines named KIND/N.
std::vector<std::pair<uint64_t, uint64_t>> AllOf(const std::string& kind, const Baselines& all) {
  std::vector<std::pair<uint64_t, uint64_t>> found;
  const std::string prefix = kind + "/";
  for (auto next = all.lower_bound(prefix); next != all.end() && next->first.starts_with(prefix);
       ++next) {
    const auto number = ParseInteger<uint64_t>(std::string_view(next->first).substr(prefix.size()));
    found.emplace_back(number.value_or(0), next->second);
  }
  return found;
}

void ForgetClient(uint64_t id, Baselines& baselines) {
  DropBaselines(baselines, KeyOf("counter", id) + "/");
  for (const char* kind : {"owner", "start", "gone"}) baselines.erase(KeyOf(kind, id));
}

// These open a device for a session and keep a copy, but give it no work. They must be root's,
// since a user can give any name to a unit.
bool OnlyKeepsDescriptors(const HostProcess& process) {
  const std::string& job = process.account.job;
  return process.account.uid == 0 &&
         (process.pid == 1 || job == "unit:init.scope" || job == "unit:systemd-logind.service" ||
          job == "unit:seatd.service");
}

bool IsOwner(const HostProcess& process, uint64_t id, const Baselines& baselines) {
  return FindBaseline(baselines, KeyOf("owner", id)) == static_cast<uint64_t>(process.pid) &&
         FindBaseline(baselines, KeyOf("start", id)) == process.start;
}

// The kernel names no owner. So the one that has been charged stays the owner while it holds the
// client. A new one is a user's process before root's, and a parent before the child that it
// forked.
const Sighting& ChooseOwner(uint64_t id, const std::vector<const Sighting*>& holders,
                            const Baselines& baselines) {
  const auto rank = [&](const Sighting* holder) {
    const HostProcess& process = *holder->process;
    return std::tuple(OnlyKeepsDescriptors(process), !IsOwner(process, id, baselines),
                      process.account.uid == 0, process.start, process.ancestors.size(),
                      process.pid);
  };
  return **std::ranges::min_element(holders, {}, rank);
}

// Ids start again when a driver is loaded again. So a client that was gone, and is back in other
// hands with less on its counters, is a new one.
bool IsNamesake(uint64_t id, const Sighting& owner, const Baselines& baselines) {
  if (!baselines.contains(KeyOf("gone", id)) || IsOwner(*owner.process, id, baselines))
    return false;
  return std::ranges::any_of(owner.info.engines, [&](const auto& entry) {
    const auto& [name, engine] = entry;
    const auto charged =
        FindBaseline(baselines, CounterKey(id, engine.busy_ns ? "ns" : "cycles", name));
    return charged > (engine.busy_ns ? engine.busy_ns : engine.busy_cycles).value_or(UINT64_MAX);
  });
}

void NoteGone(const std::set<uint64_t>& sighted, const std::set<pid_t>& unread, uint64_t now_ns,
              Baselines& baselines) {
  for (const auto& [id, pid] : AllOf("owner", baselines)) {
    if (sighted.contains(id) || unread.contains(static_cast<pid_t>(pid))) continue;
    baselines.try_emplace(KeyOf("gone", id), now_ns);
  }
  std::vector<std::pair<uint64_t, uint64_t>> gone = AllOf("gone", baselines);
  std::ranges::sort(gone, std::greater(), &std::pair<uint64_t, uint64_t>::second);
  for (size_t i = kGoneClientsKept; i < gone.size(); ++i) {
    // One reading that misses many clients must not cost them their baselines.
    if (gone[i].second != now_ns) ForgetClient(gone[i].first, baselines);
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

uint64_t PerSecond(uint64_t count, uint64_t per) {
  return static_cast<uint64_t>(
      std::min<__uint128_t>(__uint128_t{count} * 1'000'000'000 / per, INT64_MAX));
}

}  // namespace

void ClientTally::NoteUnread(const std::set<pid_t>& pids, Baselines& baselines) {
  for (const pid_t pid : pids) baselines[KeyOf("unread", static_cast<uint64_t>(pid))] = 1;
}

void ClientTally::Charge(const std::vector<Sighting>& sightings, const std::set<pid_t>& unread,
                         bool first, uint64_t now_ns, Baselines& baselines, Report& report) {
  NoteClocks(sightings, now_ns);
  fault_.clear();
  std::map<uint64_t, Holders> clients;
  for (const Sighting& sighting : sightings) {
    clients[sighting.info.client_id.value_or(0)].push_back(&sighting);
  }
  std::set<uint64_t> sighted;
  for (const auto& [id, holders] : clients) {
    sighted.insert(id);
    ProcessUse& use = report.processes.emplace_back(ChargeClient(id, holders, first, baselines));
    use.memory_bytes = AddMemory(holders.back()->info, report.condition.memory);
    report.ChargeTo(use.process->account, use.time_us);
    for (const EngineTime& engine : use.engines) AddEngineTime(engine, report.engines);
  }
  NoteGone(sighted, unread, now_ns, baselines);
  for (const auto& [pid, one] : AllOf("unread", baselines)) {
    if (!unread.contains(static_cast<pid_t>(pid))) baselines.erase(KeyOf("unread", pid));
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
                                     Baselines& baselines) {
  const Sighting& owner = ChooseOwner(id, holders, baselines);
  if (IsNamesake(id, owner, baselines)) ForgetClient(id, baselines);
  const bool was_unread = std::ranges::any_of(holders, [&](const Sighting* holder) {
    return baselines.contains(KeyOf("unread", static_cast<uint64_t>(holder->process->pid)));
  });
  const bool uncharged = (first || was_unread) && !baselines.contains(KeyOf("owner", id));
  baselines[KeyOf("owner", id)] = static_cast<uint64_t>(owner.process->pid);
  baselines[KeyOf("start", id)] = owner.process->start;
  baselines.erase(KeyOf("gone", id));

  ProcessUse use{owner.process};
  for (const Sighting* holder : holders) {
    for (const auto& [name, engine] : holder->info.engines) {
      if (!engine.busy_ns && !engine.busy_cycles) continue;
      const uint64_t time_us = ChargeEngine(id, name, engine, uncharged, baselines);
      const auto capacity = std::min<uint64_t>(engine.capacity.value_or(1), UINT32_MAX);
      AddEngineTime({PrintableWithin(name, kMaxJobBytes), time_us, static_cast<uint32_t>(capacity)},
                    use.engines);
      use.time_us += time_us;
    }
  }
  return use;
}

uint64_t ClientTally::ChargeEngine(uint64_t id, const std::string& name, const DrmEngine& engine,
                                   bool uncharged, Baselines& baselines) {
  const std::string ns_key = CounterKey(id, "ns", name);
  const uint64_t before_ns = FindBaseline(baselines, ns_key).value_or(0);
  uint64_t growth_ns = 0;
  gives_time_ = true;
  if (engine.busy_ns) {
    // A first value is not charged, so only all ones is known to be wrong.
    const bool checked = !uncharged || *engine.busy_ns == UINT64_MAX;
    if (checked && !IsPossible(*engine.busy_ns - std::min(*engine.busy_ns, before_ns), name))
      return 0;
    growth_ns = RaiseBaseline(baselines, ns_key, *engine.busy_ns);
  } else {
    from_cycles_ = true;
    const auto clock = clocks_.find(name);
    std::optional<uint64_t> hz = clock == clocks_.end() ? engine.max_hz : clock->second.hz;
    if (!hz) hz = FindBaseline(baselines, "hz/" + name);
    // Until the rate is known, the cycles wait.
    if (hz.value_or(0) == 0 && !uncharged) return 0;
    const std::string cycles_key = CounterKey(id, "cycles", name);
    const uint64_t counter = engine.busy_cycles.value_or(0);
    const uint64_t cycles =
        counter - std::min(counter, FindBaseline(baselines, cycles_key).value_or(0));
    if (!uncharged && !IsPossible(PerSecond(cycles, hz.value_or(1)), name)) return 0;
    RaiseBaseline(baselines, cycles_key, counter);
    if (cycles == 0 || uncharged) return 0;
    baselines["hz/" + name] = hz.value_or(1);
    growth_ns = RaiseBaseline(baselines, ns_key, before_ns + PerSecond(cycles, hz.value_or(1)));
  }
  // From the totals, so that parts of a microsecond are not lost.
  return uncharged ? 0 : (before_ns + growth_ns) / 1000 - before_ns / 1000;
}

bool ClientTally::IsPossible(uint64_t growth_ns, const std::string& engine) {
  if (growth_ns / 1000 <= kMostGrowthUs) return true;
  fault_ = fmt::format("the time of engine {} jumps by over ten years, and is not charged",
                       Quote(engine));
  return false;
}

}  // namespace accelstat
