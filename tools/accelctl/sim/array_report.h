// What `accelctl sim` prints for a network, and the parts of it that `sweep` prints too.
#pragma once

#include "firmware-sim/model/array_sim.h"
#include "firmware-sim/model/energy.h"
#include "tools/accelctl/sim/latency_report.h"

namespace accelstat {

struct ArrayReport {
  const Network& network;
  const ArrayShape& array;
  FoldModel model;
  ArrayResult result;
  const EnergyTable& energy;
  std::optional<LatencyReport> latency;  // If the array is a chip's.

  // A chip with a host link has none, and so no figures for it or for energy.
  bool has_dram() const { return !latency || !latency->chip.has_host_link(); }
  // "a simulated 32x32 ws array, scalesim model".
  std::string DesignText() const;
  std::string Text(bool all_layers) const;
  void PrintJson() const;
};

// Each adds members to a JSON object.
void AddDesign(const ArrayShape& array, JsonValue& json);
void AddUsage(const ArrayUsage& usage, const ArrayShape& array, JsonValue& json);
void AddEnergy(const ArrayUsage& usage, const ArrayShape& array, const EnergyTable& table,
               JsonValue& json);

std::string Microjoules(double pj);

}  // namespace accelstat
