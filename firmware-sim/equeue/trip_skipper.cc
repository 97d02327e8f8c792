#include "firmware-sim/equeue/trip_skipper.h"

#include <bit>

namespace accelstat::equeue {

void TripSkipper::Enter() {
  const uint64_t steps = machine_.ledger().steps;
  loops_.push_back({steps});
  // A first trip may be too short to be worth measuring, so that gets at most half of all steps.
  const uint64_t cost = machine_.objects().size();
  if (steps_on_first_trips_ + cost > steps / 2 || !machine_.AtRest()) return;
  steps_on_first_trips_ += cost;
  Measure(loops_.back());
}

void TripSkipper::Leave() {
  Forget(loops_.back());
  loops_.pop_back();
}

std::optional<SimTime> TripSkipper::EndTrip(const Op& op, uint64_t trips_left) {
  Loop& loop = loops_.back();
  const Machine::Ledger& now = machine_.ledger();
  if (!loop.tallies.empty()) {
    if (machine_.AtRest() && now.changes == loop.ledger.changes && now.tasks == loop.ledger.tasks) {
      return Repeat(op, loop, trips_left);
    }
    Forget(loop);
  }
  // Measuring visits every part, so do it ever more rarely, and only if it can save more.
  if (!std::has_single_bit(++loop.trips)) return std::nullopt;
  const uint64_t steps_per_trip = (now.steps - loop.first_step) / loop.trips + 1;
  if (trips_left > 1 + machine_.objects().size() / steps_per_trip && machine_.AtRest()) {
    Measure(loop);
  }
  return std::nullopt;
}

void TripSkipper::Measure(Loop& loop) {
  loop.time = machine_.engine().now();
  loop.ledger = machine_.ledger();
  loop.tallies.reserve(machine_.objects().size());
  for (const Object& object : machine_.objects()) loop.tallies.push_back(object.tally());
  machine_.AddSteps(loop.tallies.size());
  tallies_ += loop.tallies.size();
  lease_.Resize(tallies_ * sizeof(Tally));
}

void TripSkipper::Forget(Loop& loop) {
  tallies_ -= std::exchange(loop.tallies, {}).size();
  lease_.Resize(tallies_ * sizeof(Tally));
}

SimTime TripSkipper::Repeat(const Op& op, const Loop& loop, uint64_t times) {
  const SimTime now = machine_.engine().now();
  const SimTime time = CappedProduct(now - loop.time, times);
  const Machine::Ledger& ledger = machine_.ledger();
  // These limits bound every count below, so none overflows.
  if (!machine_.CheckTime(op, now + time) ||
      !machine_.CountBits(op, CappedProduct(ledger.bits - loop.ledger.bits, times)) ||
      !machine_.CountOps(op, CappedProduct(ledger.ops - loop.ledger.ops, times))) {
    return 0;
  }
  auto before = loop.tallies.begin();
  for (Object& object : machine_.objects()) {
    const Tally after = object.tally();
    for (const auto count : kTallyCounts) {
      object.skipped.*count += (after.*count - (*before).*count) * times;
    }
    ++before;
  }
  // The executor will count the wait as a stall, but that time has just been shared out.
  executor_.skipped.stalled -= time;
  return time;
}

}  // namespace accelstat::equeue
