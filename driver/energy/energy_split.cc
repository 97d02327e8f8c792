#include "driver/energy/energy_split.h"

namespace accelstat {
namespace {

// A meter that has stood still through this many shares is stuck, and they get no energy.
constexpr size_t kMaxWaitingShares = 1 << 17;

// a * b / c, or the largest number if that is too large.
uint64_t Scaled(uint64_t a, uint64_t b, uint64_t c) {
  return static_cast<uint64_t>(std::min<__uint128_t>(__uint128_t{a} * b / c, UINT64_MAX));
}

}  // namespace

uint64_t EnergySplit::IdleEnergy(const MeterSpan& meter, uint64_t busy_us) {
  const uint64_t span_us = std::max<uint64_t>(meter.span_ns / 1000, 1);
  const uint64_t mean_uw = Scaled(meter.energy_uj, 1'000'000, span_us);
  if (busy_us == 0) {
    // A mean over about eight spans: a meter's last digit is much of a short one.
    learnt_idle_uw_ = learnt_idle_uw_.value_or(mean_uw) / 8 * 7 + mean_uw / 8;
    return meter.energy_uj;
  }
  const uint64_t idle_uw = given_idle_uw_.value_or(learnt_idle_uw_.value_or(mean_uw));
  return Scaled(std::min(idle_uw, mean_uw), span_us - std::min(span_us, busy_us), 1'000'000);
}

void EnergySplit::Split(Report& report) {
  if (!report.meter) return;
  if (busy_.size() > kMaxWaitingShares) busy_.clear();
  busy_.insert(busy_.end(), report.usage.begin(), report.usage.end());
  if (report.meter->energy_uj == 0) return;

  uint64_t left_us = 0;
  for (const Usage& share : busy_) left_us += share.amount.time_us;
  if (left_us == 0 && report.condition.bases.time == Basis::kUnknown) {
    report.usage.push_back(
        {{kNobodyUid, std::string(kUnattributedJob)}, {0, report.meter->energy_uj}});
    return;
  }
  const uint64_t idle_uj = IdleEnergy(*report.meter, left_us);
  if (idle_uj > 0) report.usage.push_back({{kNobodyUid, std::string(kIdleJob)}, {0, idle_uj}});
  // Each takes its part of what is left, so the last one takes what rounding has left over.
  uint64_t left_uj = report.meter->energy_uj - idle_uj;
  for (Usage& share : std::exchange(busy_, {})) {
    const uint64_t time_us = std::min(share.amount.time_us, left_us);
    const uint64_t energy_uj = time_us == 0 ? 0 : Scaled(left_uj, time_us, left_us);
    left_us -= time_us;
    left_uj -= energy_uj;
    if (energy_uj > 0) report.usage.push_back({std::move(share.account), {0, energy_uj}});
  }
}

}  // namespace accelstat
