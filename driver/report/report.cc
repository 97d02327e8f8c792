#include "driver/report/report.h"

#include <absl/container/flat_hash_map.h>

namespace accelstat {

void FirmwareMetrics::Clear() {
  charges.clear();
  readings.clear();
  stacks.clear();
  announcements.clear();
  rejections.clear();
  version = 0;
  buffers.clear();
}

void Report::AddJoblessTime(uint32_t clusters) {
  if (!firmware) return;
  absl::flat_hash_map<int32_t, uint64_t> jobless_us;
  for (const Charge& charge : firmware->charges) {
    if (charge.cluster < clusters) jobless_us[charge.uid] += charge.time_us;
  }
  for (auto& [account, amount] : usage) {
    uint64_t& left_us = jobless_us[account.uid];
    amount.time_us = std::min(amount.time_us, left_us);
    left_us -= amount.time_us;
  }
  // In the order of the charges, since a hash map's order differs from run to run.
  for (const Charge& charge : firmware->charges) {
    const uint64_t time_us = std::exchange(jobless_us[charge.uid], 0);
    if (time_us > 0) ChargeTo({charge.uid}, time_us);
  }
}

}  // namespace accelstat
