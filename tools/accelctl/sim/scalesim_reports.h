#pragma once

#include "firmware-sim/model/array_sim.h"

namespace accelstat {

// Writes the three reports of SCALE-Sim v2, for the scripts that read them. A cell that is not
// modelled is left empty. The folder must exist.
absl::Status WriteScaleSimReports(const std::string& folder, const ArrayResult& result,
                                  const ArrayShape& array);

}  // namespace accelstat
