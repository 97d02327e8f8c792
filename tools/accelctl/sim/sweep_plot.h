#pragma once

#include "firmware-sim/model/sweep.h"

namespace accelstat {

// An SVG picture of cycles against energy, with a line through the designs that no other beats.
std::string SweepPlot(std::string_view network, const std::vector<SweepPoint>& points);

}  // namespace accelstat
