#include "driver/sources/nvml/stretch.h"

#include <algorithm>

namespace accelstat::nvml {
namespace {

using Ring = std::vector<DeviceSample>;

// From one of the driver's samples to the next. The longest is a second.
constexpr uint64_t kShortestStepUs = 1'000'000 / 6;

uint64_t Less(uint64_t value, uint64_t by) { return value - std::min(value, by); }

uint64_t UsualStepUs(const Ring& ring) {
  std::vector<uint64_t> steps_us;
  for (size_t i = 1; i < ring.size(); ++i) {
    steps_us.push_back(ring[i].timestamp_us - ring[i - 1].timestamp_us);
  }
  std::ranges::sort(steps_us);
  const uint64_t median_us = steps_us.empty() ? 0 : steps_us[(steps_us.size() - 1) / 2];
  return median_us == 0 || median_us > kLatestUs ? kShortestStepUs : median_us;
}

struct Sum {
  uint64_t length_us = 0, busy_us = 0;
};

// Of the samples that follow the one at `last_us`, up to the one at `newest_us`.
Sum SumOf(const Ring& ring, uint64_t last_us, uint64_t newest_us) {
  // By its place, since the timestamps are the wall clock's, which may have been set back.
  auto next = std::ranges::find(ring, last_us, &DeviceSample::timestamp_us);
  const bool by_place = next != ring.end() || newest_us < last_us;
  const uint64_t usual_us = UsualStepUs(ring);
  Sum sum;
  for (next = next == ring.end() ? ring.begin() : next + 1; next != ring.end(); ++next) {
    if (!by_place && next->timestamp_us <= last_us) continue;
    const uint64_t step_us = next == ring.begin() ? 0 : next->timestamp_us - next[-1].timestamp_us;
    // A longer step is a suspend, or a jump of the clock. The sample does not speak for that.
    const uint64_t length_us = step_us == 0 || step_us > 2 * usual_us ? usual_us : step_us;
    sum.length_us += length_us;
    sum.busy_us += length_us * next->percent / 100;
    if (next->timestamp_us == newest_us) break;
  }
  return sum;
}

uint64_t NamedUs(const Stretch& stretch, const EngineKind& kind) {
  uint64_t percent = 0;
  for (const ProcessSample& sample : stretch.named.value_or(std::vector<ProcessSample>())) {
    percent += sample.*kind.percent;
  }
  return stretch.length_us * std::min<uint64_t>(percent, 100) / 100;
}

// For a library without the device's samples: the processes' means, or else the last second's.
Stretch WithoutRing(const Visit& visit, State& state) {
  const uint64_t open_us = Less(visit.now.awake_ns, state.charged_to_ns()) / 1000;
  Stretch stretch{.length_us = std::min(open_us, kSamplesKeptUs)};
  const uint64_t after_us = Less(static_cast<uint64_t>(visit.now.unix_us), stretch.length_us);
  stretch.named = visit.library.ProcessSamples(visit.gpu, after_us);
  for (size_t i = 0; i < std::size(kEngines); ++i) {
    stretch.busy_us[i] = NamedUs(stretch, kEngines[i]);
  }
  const std::optional<uint32_t> percent = visit.library.BusyPercent(visit.gpu);
  stretch.has_time = percent || stretch.named.ok();
  if (!stretch.named.ok()) stretch.length_us = std::min(open_us, kLatestUs);
  if (stretch.length_us <= kLatestUs) {
    stretch.busy_us[0] =
        std::max(stretch.busy_us[0], stretch.length_us * percent.value_or(0) / 100);
  }
  if (stretch.has_time) stretch.missed_us = open_us - stretch.length_us;
  state.set_charged_to_ns(visit.now.awake_ns);
  return stretch;
}

absl::StatusOr<Stretch> FromRing(const Visit& visit, Ring ring, State& state) {
  const uint64_t last_us = state.last_sample_us();
  Stretch stretch;
  if (ring.empty() || ring.back().timestamp_us == last_us) {
    const uint64_t quiet_to_ns = Less(visit.now.awake_ns, kLatestUs * 1000);
    state.set_charged_to_ns(std::clamp(state.charged_to_ns(), quiet_to_ns, visit.now.awake_ns));
    return stretch;
  }
  // The processes' means must be of the same samples, so ask again if one has come meanwhile.
  for (int tries = 0; tries < 3; ++tries) {
    const uint64_t newest_us = ring.back().timestamp_us;
    stretch.named = visit.library.ProcessSamples(visit.gpu, newest_us < last_us ? 0 : last_us);
    ACCEL_ASSIGN(Ring again, visit.library.Ring(visit.gpu, Engine::kSm));
    if (again.empty() || again.back().timestamp_us == newest_us) break;
    ring = std::move(again);
  }
  const uint64_t newest_us = ring.back().timestamp_us;
  const Sum sum = SumOf(ring, last_us, newest_us);
  stretch.length_us = sum.length_us;
  stretch.busy_us[0] = sum.busy_us;
  stretch.ends_quiet = ring.back().percent == 0;
  for (size_t i = 1; i < std::size(kEngines); ++i) {
    const absl::StatusOr<Ring> own = visit.library.Ring(visit.gpu, kEngines[i].engine);
    stretch.busy_us[i] =
        own.ok() ? SumOf(*own, last_us, newest_us).busy_us : NamedUs(stretch, kEngines[i]);
  }
  const uint64_t age_us = Less(static_cast<uint64_t>(visit.now.unix_us), newest_us);
  const uint64_t to_ns = Less(visit.now.awake_ns, std::min(age_us, UsualStepUs(ring)) * 1000);
  // Within the time that the driver keeps, a lack of samples means that it took none.
  const uint64_t open_us = Less(to_ns, state.charged_to_ns()) / 1000;
  const bool follows = std::ranges::count(ring, last_us, &DeviceSample::timestamp_us) > 0;
  if (!follows && open_us > kSamplesKeptUs) stretch.missed_us = Less(open_us, sum.length_us);
  state.set_charged_to_ns(to_ns);
  state.set_last_sample_us(newest_us);
  return stretch;
}

}  // namespace

absl::StatusOr<Stretch> NextStretch(const Visit& visit, State& state) {
  absl::StatusOr<Ring> ring = visit.library.Ring(visit.gpu, Engine::kSm);
  if (absl::IsUnavailable(ring.status())) return ring.status();
  State next = state;
  ACCEL_ASSIGN(Stretch stretch,
               ring.ok() ? FromRing(visit, *std::move(ring), next) : WithoutRing(visit, next));
  if (absl::IsUnavailable(stretch.named.status())) return stretch.named.status();
  state = std::move(next);
  return stretch;
}

}  // namespace accelstat::nvml
