#include "firmware-sim/model/array_usage.h"

namespace accelstat {
namespace {

double PercentOfArray(uint64_t used, uint64_t rounds, const ArrayShape& array) {
  // SCALE-Sim gives a single product on a 1x1 output-stationary array no cycles at all.
  return 100 * static_cast<double>(used) /
         (static_cast<double>(std::max<uint64_t>(rounds, 1)) *
          static_cast<double>(array.rows * array.columns));
}

}  // namespace

Operand ArrayUsage::busiest_port() const {
  return std::ranges::max(kOperands, {},
                          [this](Operand operand) { return operands[operand].port_cycles; });
}

std::optional<Operand> ArrayUsage::bound() const {
  const Operand busiest = busiest_port();
  if (operands[busiest].port_cycles <= compute_cycles()) return std::nullopt;
  return busiest;
}

ArrayUsage& ArrayUsage::operator+=(const ArrayUsage& other) {
  cycles += other.cycles;
  fill_cycles += other.fill_cycles;
  stall_cycles += other.stall_cycles;
  drain_cycles += other.drain_cycles;
  folds += other.folds;
  macs += other.macs;
  mapped_elements += other.mapped_elements;
  compute_window += other.compute_window;
  sram += other.sram;
  dram_read_bytes += other.dram_read_bytes;
  dram_written_bytes += other.dram_written_bytes;
  for (const Operand operand : kOperands) {
    operands[operand].dram_bytes += other.operands[operand].dram_bytes;
    operands[operand].port_cycles += other.operands[operand].port_cycles;
  }
  return *this;
}

ArrayUtilization::ArrayUtilization(const ArrayUsage& usage, const ArrayShape& array)
    : overall(PercentOfArray(usage.macs, usage.cycles, array)),
      mapping(PercentOfArray(usage.mapped_elements, usage.folds, array)),
      compute(PercentOfArray(usage.macs, usage.compute_window, array)) {}

ArrayUsage StallFreeUsage(const Mapping& mapping) {
  const uint64_t mapped = mapping.over_rows * mapping.over_columns * mapping.repeats;
  return {.cycles = mapping.folds() * mapping.fold_cycles() - 1,
          .folds = mapping.folds(),
          .macs = mapped * mapping.in_time,
          .mapped_elements = mapped,
          .sram = {mapping.elements_moved(kIfmap), mapping.elements_moved(kFilter),
                   mapping.elements_moved(kOfmap)}};
}

const char* BoundName(const ArrayUsage& usage) {
  const std::optional<Operand> operand = usage.bound();
  return operand ? kOperandNames[*operand] : "compute";
}

SpanDetails ShapeDetails(const Layer& layer) {
  return {{"m", layer.m}, {"n", layer.n}, {"k", layer.k}, {"repeats", layer.repeats}};
}

}  // namespace accelstat
