#include "driver/ledger/process_table.h"

#include <algorithm>

namespace accelstat {
namespace {

constexpr size_t kMaxEngines = 64;

}  // namespace

void AddEngineTime(const EngineTime& more, std::vector<EngineTime>& engines) {
  const auto named = [&engines](std::string_view name) {
    return std::find_if(engines.begin(), engines.end(),
                        [name](const EngineTime& engine) { return engine.name == name; });
  };
  auto engine = named(more.name);
  if (engine == engines.end()) {
    const std::string name = engines.size() < kMaxEngines ? more.name : "(others)";
    engine = named(name);
    if (engine == engines.end()) engine = engines.insert(engine, {name});
  }
  engine->time_us += more.time_us;
  engine->capacity = more.capacity;
}

void ProcessTable::Add(const Report& report) {
  std::map<Key, ProcessUse> before = std::exchange(rows_, {});
  const auto key_of = [](const ProcessUse& use) {
    return Key(use.process->pid, use.process->start, use.process->account.uid);
  };
  for (const ProcessUse& use : report.processes) {
    if (use.closed || rows_.contains(key_of(use))) continue;
    ProcessUse& row = rows_[key_of(use)] = std::move(before[key_of(use)]);
    if (!row.process) row.idle_since_ns = report.condition.simulated_ns;
    row.process = use.process;
    row.memory_bytes.reset();
  }
  for (const auto& [ancestor, weak] : families_) {
    const std::shared_ptr<Family> family = weak.lock();
    if (!family) continue;
    family->left_work = false;
    family->memory_bytes = 0;
  }
  for (const ProcessUse& use : report.processes) {
    AddToFamilies(use);
    const auto found = rows_.find(key_of(use));
    if (found == rows_.end()) continue;
    ProcessUse& row = found->second;
    row.time_us += use.time_us;
    if (use.time_us > 0) row.idle_since_ns = report.condition.simulated_ns;
    if (use.idle_since_ns > 0) row.idle_since_ns = use.idle_since_ns;
    for (const EngineTime& engine : use.engines) AddEngineTime(engine, row.engines);
    if (use.memory_bytes) row.memory_bytes = row.memory_bytes.value_or(0) + *use.memory_bytes;
  }
}

void ProcessTable::AddToFamilies(const ProcessUse& use) {
  if (families_.empty()) return;
  for (const pid_t ancestor : use.process->ancestors) {
    for (auto [next, end] = families_.equal_range(ancestor); next != end; ++next) {
      const std::shared_ptr<Family> family = next->second.lock();
      // In an older list of ancestors, the pid may be that of a process that has ended.
      if (!family || family->since > use.process->ancestors_read_at) continue;
      family->time_us += use.time_us;
      family->left_work |= use.left_work;
      family->memory_bytes += use.memory_bytes.value_or(0);
      family->peak_memory_bytes = std::max(family->peak_memory_bytes, family->memory_bytes);
    }
  }
}

std::shared_ptr<const ProcessTable::Family> ProcessTable::Follow(pid_t ancestor) {
  std::erase_if(families_, [](const auto& entry) { return entry.second.expired(); });
  auto family = std::make_shared<Family>(Family{ancestor, Clock::now()});
  families_.emplace(ancestor, family);
  return family;
}

bool ProcessTable::followed() const {
  return std::ranges::any_of(families_, [](const auto& entry) { return !entry.second.expired(); });
}

}  // namespace accelstat
