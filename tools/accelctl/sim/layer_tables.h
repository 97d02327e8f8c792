// The tables of `accelctl sim` that have a row for each layer, or for each network.
#pragma once

#include "tools/accelctl/sim/array_report.h"

namespace accelstat {

// The ten layers that take longest, and the total.
std::string HeaviestLayersTable(const ArrayReport& report);
std::string AllLayersTables(const ArrayReport& report);
std::string LayersCsv(const ArrayReport& report);
// The totals side by side. All are of the same design.
std::string NetworksTable(const std::vector<ArrayReport>& reports, bool csv);

}  // namespace accelstat
