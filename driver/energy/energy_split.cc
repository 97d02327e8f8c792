#include "driver/energy/energy_split.h"

#include "driver/energy/idle_power.h"
#include "driver/report/counters.h"

namespace accelstat {
namespace {

// A meter that has stood still through this many accounts is stuck, and they get no energy.
constexpr size_t kMaxWaitingAccounts = 1 << 17;
constexpr uint64_t kLongestLagUs = 2'000'000;

// The part of the energy that was drawn while nobody was busy, at idle power.
uint64_t IdleEnergy(const MeterSpan& meter, uint64_t quiet_us) {
  const bool at_rest = CouldBeIdle(meter, meter.mean_uw());
  if (quiet_us == meter.span_us() && at_rest) return meter.energy_uj;
  if (!meter.idle_uw && !at_rest) return 0;
  return EnergyUj(std::min(meter.idle_uw.value_or(UINT64_MAX), meter.mean_uw()), quiet_us);
}

}  // namespace

void EnergySplit::Split(Report& report) {
  const bool blind = !report.meter || report.meter->seen == Evidence::kNothing ||
                     report.condition.bases.time == Basis::kUnknown;
  if (blind || waiting_us_.size() > kMaxWaitingAccounts) waiting_us_.clear();
  if (!report.meter) return;
  const MeterSpan& meter = *report.meter;
  if (!blind) {
    for (const auto& [account, amount] : report.usage) {
      if (amount.time_us > 0) waiting_us_[account] += amount.time_us;
    }
  }
  if (meter.energy_uj == 0) return;

  uint64_t busy_us = 0;
  for (const auto& [account, time_us] : waiting_us_) busy_us += time_us;
  const uint64_t quiet_us = meter.span_us() - std::min(meter.span_us(), busy_us);
  const bool sees_all = !blind && meter.seen == Evidence::kAll;
  const uint64_t idle_uj = sees_all ? IdleEnergy(meter, quiet_us) : 0;
  // Without a known idle power to go by, quiet time is taken to cost as much as busy time.
  const uint64_t quiet_uj =
      sees_all && meter.idle_uw ? idle_uj : std::max(idle_uj, EnergyUj(meter.mean_uw(), quiet_us));
  if (idle_uj > 0) report.usage.push_back({{kNobodyUid, std::string(kIdleJob)}, {0, idle_uj}});
  uint64_t unpaid_uj = ChargeBusy(meter.energy_uj - quiet_uj, busy_us, meter.most_uw, report);
  if (!sees_all) allowances_.clear();
  unpaid_uj = quiet_uj - idle_uj + ChargeAllowances(unpaid_uj, meter.span_us(), report);
  if (unpaid_uj > 0) report.usage.push_back({Unattributed(), {0, unpaid_uj}});
}

uint64_t EnergySplit::ChargeBusy(uint64_t energy_uj, uint64_t busy_us, uint64_t most_uw,
                                 Report& report) {
  uint64_t unpaid_uj = 0;
  for (const auto& [account, time_us] : std::exchange(waiting_us_, {})) {
    // Each takes its part of what is left, so the last one takes what rounding has left over.
    const uint64_t part_uj = Scaled(energy_uj, time_us, std::max(busy_us, time_us));
    busy_us -= time_us;
    energy_uj -= part_uj;
    uint64_t paid_uj = part_uj;
    if (most_uw > 0) {
      const uint64_t most_uj = EnergyUj(most_uw, time_us) + allowances_[account].energy_uj;
      paid_uj = std::min(part_uj, most_uj);
      allowances_[account] = {std::min(most_uj - paid_uj, EnergyUj(most_uw, kUsPerSecond))};
    }
    unpaid_uj += part_uj - paid_uj;
    if (paid_uj > 0) report.usage.push_back({account, {0, paid_uj}});
  }
  return unpaid_uj + energy_uj;
}

uint64_t EnergySplit::ChargeAllowances(uint64_t energy_uj, uint64_t span_us, Report& report) {
  for (auto& [account, allowance] : allowances_) {
    const uint64_t paid_uj = std::min(energy_uj, allowance.energy_uj);
    if (paid_uj > 0) report.usage.push_back({account, {0, paid_uj}});
    energy_uj -= paid_uj;
    allowance = {allowance.energy_uj - paid_uj, allowance.age_us + span_us};
  }
  std::erase_if(allowances_, [](const auto& entry) { return entry.second.age_us > kLongestLagUs; });
  return energy_uj;
}

}  // namespace accelstat
