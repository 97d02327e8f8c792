#pragma once

#include "driver/stated/stated_uses.h"

namespace accelstat {

// Adds stated usage to a decoded report of an Edge TPU, as if its firmware had run it on the first
// cluster at the top frequency. The uses get the time that networks have left. The first report
// tells the firmware's time, so the `saved` uses go on from there.
void AddStatedUsage(StatedUses& uses, const Chip& chip, Report& report,
                    const accel::state::Stated* saved = nullptr);

}  // namespace accelstat
