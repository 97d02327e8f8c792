#pragma once

#include "driver/stated/stated_uses.h"

namespace accelstat {

// Adds stated usage to a decoded report of an Edge TPU, as if its firmware had run it on the first
// cluster at the top frequency. The uses get the time that networks have left.
void AddStatedUsage(StatedUses& uses, const Chip& chip, Report& report);

}  // namespace accelstat
