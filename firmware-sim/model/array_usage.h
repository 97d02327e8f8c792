// What a run on the array has cost.
#pragma once

#include "firmware-sim/engine/timeline.h"
#include "firmware-sim/model/dram_port.h"
#include "firmware-sim/model/fold.h"

namespace accelstat {

struct OperandUsage {
  uint64_t dram_bytes = 0;
  uint64_t port_cycles = 0;  // In which its port to DRAM was busy.
  // Of one layer only, and counted from its start.
  CycleRange sram_range;
  std::optional<CycleRange> port_range;
};

// Of one layer or of several.
struct ArrayUsage {
  uint64_t cycles = 0;        // With the three kinds of waiting that follow.
  uint64_t fill_cycles = 0;   // For the first tile of both inputs.
  uint64_t stall_cycles = 0;  // For a port, once the array has started.
  uint64_t drain_cycles = 0;  // For the last outputs to leave.
  uint64_t folds = 0;
  uint64_t macs = 0;
  uint64_t mapped_elements = 0;  // Processing elements in use, summed over folds.
  uint64_t compute_window = 0;
  SramTraffic sram;
  uint64_t dram_read_bytes = 0;
  uint64_t dram_written_bytes = 0;
  PerOperand<OperandUsage> operands;

  uint64_t compute_cycles() const { return cycles - fill_cycles - stall_cycles - drain_cycles; }
  Operand busiest_port() const;
  // That one, if it is busy for longer than the array computes.
  std::optional<Operand> bound() const;

  ArrayUsage& operator+=(const ArrayUsage& other);
};

// SCALE-Sim's three percentages.
struct ArrayUtilization {
  ArrayUtilization(const ArrayUsage& usage, const ArrayShape& array);

  double overall;
  double mapping;
  double compute;
};

// A weight-stationary layer's work and SRAM traffic by formula, with no run.
ArrayUsage StallFreeUsage(const Mapping& mapping);

// "compute", or the name of the operand that bounds it.
const char* BoundName(const ArrayUsage& usage);

// A layer's sides, for a trace.
SpanDetails ShapeDetails(const Layer& layer);

}  // namespace accelstat
