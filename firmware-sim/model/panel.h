// When the words of one operand pass between its SRAM and the array during one fold, in SCALE-Sim's
// order. A stationary operand moves a row each cycle. Any other is skewed, each lane a cycle behind
// the one before it. The numbers give the order, for 3 lanes and 4 steps:
//
//             stationary          skewed
//   cycle     0  1  2  3      0  1  2  3  4  5
//   lane 0    0  3  6  9      0  1  3  6
//   lane 1    1  4  7 10         2  4  7  9
//   lane 2    2  5  8 11            5  8 10 11
#pragma once

#include "firmware-sim/model/fold.h"

namespace accelstat {

struct Panel {
  uint64_t first_cycle;  // In the fold.
  uint64_t lanes;
  uint64_t steps;
  bool skewed;

  uint64_t words() const { return lanes * steps; }
  uint64_t cycles() const { return skewed ? steps + lanes - 1 : steps; }
  uint64_t last_cycle() const { return first_cycle + cycles() - 1; }
};

inline Panel PanelOf(Operand operand, const Mapping& mapping, const Fold& fold) {
  const uint64_t height = mapping.array.rows, time = mapping.in_time;
  const bool loads = mapping.array.dataflow != Dataflow::kOutputStationary;
  switch (RoleOf(operand, mapping.array.dataflow)) {
    case Role::kAlongRows:
      return {loads ? height : 0, fold.rows, time, true};
    case Role::kAlongColumns:
      return {loads ? 2 * height - 1 : 0, fold.columns, time, true};
    case Role::kStationary:
      break;
  }
  // It is loaded before the others stream, or, as the output, leaves after them.
  if (loads) return {height - fold.rows, fold.columns, fold.rows, false};
  return {time + height - 1 - fold.rows, fold.columns, fold.rows, true};
}

}  // namespace accelstat
