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
  const ArrayResult& result;
  const EnergyTable& energy;
  // A chip with a host link has no DRAM, so its latency takes the place of memories and energy.
  std::optional<LatencyReport> latency;

  std::string Text() const;
  void PrintJson() const;
};

// Each adds members to a JSON object.
void AddDesign(const ArrayShape& array, JsonValue& json);
void AddUsage(const ArrayUsage& usage, const ArrayShape& array, JsonValue& json);
void AddEnergy(const ArrayUsage& usage, const ArrayShape& array, const EnergyTable& table,
               JsonValue& json);

std::string Microjoules(double pj);

}  // namespace accelstat
