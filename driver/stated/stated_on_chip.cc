#include "driver/stated/stated_on_chip.h"

#include "driver/report/buffer_codec.h"
#include "driver/report/counters.h"

namespace accelstat {

void AddStatedUsage(StatedUses& uses, const Chip& chip, Report& report,
                    const accel::state::Stated* saved) {
  FirmwareMetrics& firmware = report.EnsureFirmware();
  Condition& condition = report.condition;
  uint64_t networks_us = 0;
  for (const Charge& charge : firmware.charges) {
    if (charge.cluster == 0) networks_us += charge.time_us;
  }
  const uint64_t span_us = (std::max(condition.simulated_ns, uses.now_ns()) - uses.now_ns()) / 1000;
  const size_t first = report.usage.size();
  const uint64_t busy_us = uses.Pass(
      report, networks_us == 0 ? StatedUses::kNever : span_us - std::min(span_us, networks_us));
  if (saved != nullptr && !saved->uses().empty()) {
    uses.Restore(*saved);
    Report no_time{.condition = {condition.simulated_ns}};
    uses.Pass(no_time);
    report.stated = no_time.stated;
  }
  if (!report.more_follows) uses.ListProcesses(report);
  if (busy_us == 0 && uses.busy() == 0) return;

  const uint32_t khz = std::ranges::max(chip.frequencies_khz);
  FirmwareMetrics stated{.readings = {{"tpu_active_cycle_count", Scaled(busy_us, khz, 1000)}},
                         .version = firmware.version};
  for (const auto& [account, amount] : std::span(report.usage).subspan(first)) {
    stated.charges.push_back({account.uid, khz, amount.time_us});
  }
  for (const Reading& reading : firmware.readings) {
    if (kMetrics[reading.metric.index].kind != MetricKind::kUtilization || reading.value > 100)
      continue;
    stated.readings.push_back(
        {reading.metric, std::min<uint64_t>(reading.value + uses.busy_percent(), 100)});
  }
  // As buffers, since those are what the state and recordings keep.
  for (std::vector<uint8_t>& buffer : BuffersOf(stated)) {
    DecodeBuffer(buffer, firmware);
    firmware.buffers.push_back(std::move(buffer));
  }

  const uint64_t awake_uw =
      uint64_t{chip.awake_mw - std::min(chip.awake_mw, chip.suspended_mw)} * 1000;
  if (report.meter) report.meter->energy_uj += EnergyUj(awake_uw, busy_us);
  if (uses.busy() == 0) return;
  if (condition.power_uw)
    *condition.power_uw += Scaled(awake_uw, uses.busy(), StatedUses::kAllBusy);
  condition.suspended = false;
  condition.frequency_khz = khz;
}

}  // namespace accelstat
