// Runs a loop of a billion trips in the time of one or two.
//
// Nothing uses the loop's index. If a trip starts and ends with the rest of the machine at rest,
// and changes nothing that a later op can see, then every further trip must do just the same. So
// its counts are multiplied, and the result is exactly that of running them all.
#pragma once

#include "firmware-sim/equeue/machine.h"

namespace accelstat::equeue {

// Watches the loops with `trips_alike` that one task is in.
class TripSkipper {
 public:
  TripSkipper(Machine& machine, Object& executor)
      : machine_(machine), executor_(executor), lease_(machine, 0) {}

  void Enter();
  void Leave();
  // Call it after each trip but the last. If it accounts for all that are left, it returns their
  // time, for which the task must stall.
  std::optional<SimTime> EndTrip(const Op& op, uint64_t trips_left);

 private:
  struct Loop {
    uint64_t first_step;
    uint64_t trips = 0;
    // How things stood before the trip that is being measured. No tallies if none is.
    SimTime time = 0;
    Machine::Ledger ledger;
    std::vector<Tally> tallies;
  };

  void Measure(Loop& loop);
  void Forget(Loop& loop);
  SimTime Repeat(const Op& op, const Loop& loop, uint64_t times);

  Machine& machine_;
  Object& executor_;
  Lease lease_;
  size_t tallies_ = 0;  // Held now.
  uint64_t steps_on_first_trips_ = 0;
  std::vector<Loop> loops_;
};

}  // namespace accelstat::equeue
