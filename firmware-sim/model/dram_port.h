// The port between one SRAM and DRAM. It moves bytes in the order in which the array uses them, and
// may be some bytes, its slack, ahead of the array or, for the output, behind it.
#pragma once

#include <cmath>

#include "firmware-sim/engine/engine.h"

namespace accelstat {

// The cycles from one to another, both included.
struct CycleRange {
  SimTime first = 0;
  SimTime last = 0;
};

// Lives for one layer, and counts cycles from its start. Each time here only ever gets earlier with
// a larger slack, fewer bytes or more bandwidth, and so does the layer's end.
class DramPort {
 public:
  DramPort(double bytes_a_cycle, uint64_t slack_bytes)
      : cycle_(std::llround(bytes_a_cycle * kByte)), slack_(Ticks{slack_bytes} * kByte) {}

  // For bytes that the array needs from `start` on, or makes from then on. Returns when it is done
  // with them.
  SimTime Read(uint64_t bytes, SimTime start) { return Move(bytes, start * cycle_ - slack_); }
  SimTime Write(uint64_t bytes, SimTime start) { return Move(bytes, start * cycle_); }
  // When the SRAM has had room for all that was written.
  SimTime absorbed_at() const { return CyclesIn(free_ - slack_); }

  uint64_t CyclesFor(uint64_t bytes) const { return CyclesIn(Ticks{bytes} * kByte); }
  SimTime free_at() const { return CyclesIn(free_); }
  SimTime began_at() const { return static_cast<SimTime>(began_ / cycle_); }  // The last move.

 private:
  // In these, both a byte and a cycle are whole.
  using Ticks = __int128_t;
  static constexpr int kByte = 1000;

  SimTime Move(uint64_t bytes, Ticks earliest) {
    began_ = std::max(free_, earliest);
    free_ = began_ + Ticks{bytes} * kByte;
    return free_at();
  }
  SimTime CyclesIn(Ticks ticks) const {
    return ticks <= 0 ? 0 : static_cast<SimTime>((ticks + cycle_ - 1) / cycle_);
  }

  Ticks cycle_, slack_;
  Ticks began_ = 0, free_ = 0;
};

}  // namespace accelstat
