// How far each of a source's counters has been charged. The ledger keeps them with the totals, so
// after a restart the source goes on exactly where the totals end.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace accelstat {

// The names are the source's own.
using Baselines = std::map<std::string, uint64_t>;

struct BaselineChanges {
  Baselines set;
  std::vector<std::string> dropped;

  static BaselineChanges Between(const Baselines& before, const Baselines& after);
  void ApplyTo(Baselines& baselines) const;
  bool empty() const { return set.empty() && dropped.empty(); }
};

std::optional<uint64_t> FindBaseline(const Baselines& baselines, const std::string& name);
void DropBaselines(Baselines& baselines, const std::string& prefix);

// Raises the baseline to `counter`, and returns by how much. A counter that has stepped back is
// charged again only once it has passed its highest value.
uint64_t RaiseBaseline(Baselines& baselines, const std::string& name, uint64_t counter);

// Ten years. No counter of time grows by more between two readings: such a value is a driver's
// error, and must not reach a bill.
inline constexpr uint64_t kMostGrowthUs = uint64_t{10} * 365 * 86'400 * 1'000'000;

// For a counter of a whole device, which starts again with its driver. That is believed after two
// readings in a row, or after NoteMayRestart. A 0 never counts: drivers give it when a read fails.
bool HasRestarted(Baselines& baselines, const std::string& name, uint64_t counter);
// The device is away.
void NoteMayRestart(Baselines& baselines, const std::string& name);

// The energy that a device has used in a span of time.
struct MeterSpan {
  uint64_t energy_uj = 0;
  uint64_t span_ns = 0;
};

// What a meter has counted since it last moved. Nothing if that is unknown, as at its first reading
// and when it has started again.
std::optional<MeterSpan> ReadMeter(Baselines& baselines, uint64_t meter_uj, uint64_t now_ns);

}  // namespace accelstat
