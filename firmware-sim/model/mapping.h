// How a layer is cut into folds on a systolic array.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "firmware-sim/workload/network.h"
#include "proto/chips/chip.h"

namespace accelstat {

enum class Dataflow : uint8_t { kWeightStationary, kOutputStationary, kInputStationary };

// The input, the weights and the output, by SCALE-Sim's names. It indexes a PerOperand.
enum Operand : uint8_t { kIfmap, kFilter, kOfmap };
inline constexpr Operand kOperands[] = {kIfmap, kFilter, kOfmap};
inline constexpr const char* kOperandNames[] = {"ifmap", "filter", "ofmap"};
template <typename T>
using PerOperand = std::array<T, 3>;

using SramSizes = PerOperand<uint64_t>;  // In KB, of 1024 bytes.
// Taken where a size is needed and none is given. It is that of SCALE-Sim's example.
inline constexpr SramSizes kUsualSramKb = {64, 64, 64};

// Each operand has an SRAM of its own, and a port of its own to DRAM.
struct Srams {
  SramSizes kb;
  std::optional<double> bandwidth;  // Of each port, in bytes a cycle. Without it they keep up.
  // As in SCALE-Sim, the array waits for a whole half of each input, and not only for a tile.
  bool fills_halves = false;
};

struct ArrayShape {
  uint64_t rows = 0;
  uint64_t columns = 0;
  Dataflow dataflow = Dataflow::kWeightStationary;
  std::optional<Srams> srams;  // Without them, each operand passes to or from DRAM once.

  bool has_bandwidth() const { return srams && srams->bandwidth; }
  // The two SRAMs for activations swap roles from layer to layer, so they count together.
  uint64_t activation_bytes() const {
    return srams ? (srams->kb[kIfmap] + srams->kb[kOfmap]) * 1024 : kNoRoom - 1;
  }
};

// Each of its clusters has one.
inline ArrayShape ArrayOf(const Chip& chip) { return {chip.array_rows, chip.array_columns}; }

constexpr uint64_t CeilDiv(uint64_t a, uint64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

// How an operand meets the array: it stays in it, or streams along its rows or its columns.
enum class Role : uint8_t { kStationary, kAlongRows, kAlongColumns };

constexpr Role RoleOf(Operand operand, Dataflow dataflow) {
  using enum Role;
  constexpr PerOperand<Role> kRoles[] = {{kAlongRows, kStationary, kAlongColumns},   // ws
                                         {kAlongRows, kAlongColumns, kStationary},   // os
                                         {kStationary, kAlongRows, kAlongColumns}};  // is
  return kRoles[static_cast<size_t>(dataflow)][operand];
}

// A layer's product laid over an array: two sides in space, the third in time.
struct Mapping {
  Mapping(const ArrayShape& shape, const Layer& layer)
      : array(shape),
        over_rows(shape.dataflow == Dataflow::kOutputStationary ? layer.m : layer.k),
        over_columns(shape.dataflow == Dataflow::kInputStationary ? layer.m : layer.n),
        in_time(shape.dataflow == Dataflow::kWeightStationary  ? layer.m
                : shape.dataflow == Dataflow::kInputStationary ? layer.n
                                                               : layer.k),
        repeats(layer.repeats) {}

  constexpr uint64_t row_folds() const { return CeilDiv(over_rows, array.rows); }
  constexpr uint64_t column_folds() const { return CeilDiv(over_columns, array.columns); }
  constexpr uint64_t folds() const { return row_folds() * column_folds() * repeats; }

  // The operand's elements that pass between its SRAM and the array, in all folds.
  constexpr uint64_t elements_moved(Operand operand) const {
    const Role role = RoleOf(operand, array.dataflow);
    if (role == Role::kStationary) return over_rows * over_columns * repeats;
    if (role == Role::kAlongRows) return over_rows * in_time * column_folds() * repeats;
    return over_columns * in_time * row_folds() * repeats;
  }

  // SCALE-Sim's fold: load the stationary operand, if any, then stream through the whole array.
  // It counts a layer by the number of its last cycle, so the last fold is one cycle shorter.
  constexpr uint64_t fold_cycles() const {
    const uint64_t load = array.dataflow == Dataflow::kOutputStationary ? 0 : array.rows;
    return load + array.rows + array.columns + in_time - 2;
  }

  ArrayShape array;
  uint64_t over_rows;
  uint64_t over_columns;
  uint64_t in_time;
  uint64_t repeats;
};

}  // namespace accelstat
