// An estimate of energy: each count of accesses times the picojoules of one.
#pragma once

#include <map>

#include "firmware-sim/model/array_usage.h"
#include "proto/base/status.h"

namespace accelstat {

inline constexpr size_t kMaxEnergyTableBytes = 64 << 10;

// Picojoules a byte, by an SRAM's size in KB. With one entry, size makes no difference.
using SramEnergy = std::map<uint64_t, double>;

// The defaults are Horowitz's for 45 nm ("Computing's energy problem", ISSCC 2014), per byte.
struct EnergyTable {
  double mac = 0.3;  // An 8-bit multiplication and a 32-bit addition.
  double idle = 0;   // For each processing element, in each cycle without one.
  SramEnergy sram_read = {{8, 1.25}, {32, 2.5}, {1024, 12.5}};
  SramEnergy sram_write = sram_read;
  double dram_read = 162.5;
  double dram_write = 162.5;
};

// A key that is left out keeps its default. Errors start with `name` and the line.
absl::StatusOr<EnergyTable> ParseEnergyTable(std::string_view bytes, std::string_view name);
absl::StatusOr<EnergyTable> LoadEnergyTable(const std::string& path);

// A table's figures for SRAMs of given sizes.
struct EnergyPrices {
  EnergyPrices(const EnergyTable& table, const SramSizes& kb);

  double mac, idle, dram_read, dram_write;
  PerOperand<double> sram;  // To read an input, or to write the output.
};

struct EnergyPart {
  const char* kind;
  double count;  // Idle cycles, summed over the array, can pass 2^64.
  double pj_each;

  double pj() const { return count * pj_each; }
};

struct Energy {
  Energy(const ArrayUsage& usage, const ArrayShape& array, const EnergyTable& table);
  Energy(const ArrayUsage& usage, const ArrayShape& array, const EnergyPrices& prices);
  double pj() const;

  std::array<EnergyPart, 7> parts;
};

}  // namespace accelstat
