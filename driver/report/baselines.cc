#include "driver/report/baselines.h"

#include <algorithm>
#include <utility>

namespace accelstat {

BaselineChanges BaselineChanges::Between(const Baselines& before, const Baselines& after) {
  BaselineChanges changes;
  std::set_difference(after.begin(), after.end(), before.begin(), before.end(),
                      std::inserter(changes.set, changes.set.end()));
  for (const auto& [name, value] : before) {
    if (!after.contains(name)) changes.dropped.push_back(name);
  }
  return changes;
}

void BaselineChanges::ApplyTo(Baselines& baselines) const {
  for (const std::string& name : dropped) baselines.erase(name);
  for (const auto& [name, value] : set) baselines[name] = value;
}

std::optional<uint64_t> FindBaseline(const Baselines& baselines, const std::string& name) {
  const auto found = baselines.find(name);
  return found == baselines.end() ? std::nullopt : std::optional(found->second);
}

void DropBaselines(Baselines& baselines, const std::string& prefix) {
  auto next = baselines.lower_bound(prefix);
  while (next != baselines.end() && next->first.starts_with(prefix)) next = baselines.erase(next);
}

uint64_t RaiseBaseline(Baselines& baselines, const std::string& name, uint64_t counter) {
  const uint64_t charged = FindBaseline(baselines, name).value_or(0);
  if (counter <= charged) return 0;
  baselines[name] = counter;
  return counter - charged;
}

bool HasRestarted(Baselines& baselines, const std::string& name, uint64_t counter) {
  if (counter == 0) return false;
  const uint64_t highest = FindBaseline(baselines, name).value_or(0);
  if (baselines.erase(name + "_doubted") > 0) return counter < highest;
  // A small step back is noise.
  if (counter < highest / 2) NoteMayRestart(baselines, name);
  return false;
}

void NoteMayRestart(Baselines& baselines, const std::string& name) {
  if (baselines.contains(name)) baselines[name + "_doubted"] = 1;
}

std::optional<MeterSpan> ReadMeter(Baselines& baselines, uint64_t meter_uj, uint64_t now_ns) {
  constexpr uint64_t kMostGrowthUj = kMostGrowthUs * 1000;  // At a kilowatt.
  if (HasRestarted(baselines, "meter", meter_uj)) baselines.erase("meter");
  const std::optional<uint64_t> last_uj = FindBaseline(baselines, "meter");
  if (last_uj && (meter_uj <= *last_uj || meter_uj - *last_uj > kMostGrowthUj)) return MeterSpan();
  baselines["meter"] = meter_uj;
  const uint64_t last_ns = std::exchange(baselines["meter_at"], now_ns);
  if (!last_uj) return std::nullopt;
  return MeterSpan{meter_uj - *last_uj, now_ns - std::min(now_ns, last_ns)};
}

}  // namespace accelstat
