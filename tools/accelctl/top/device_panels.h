// The upper part of the screen.
#pragma once

#include "tools/accelctl/top/layout.h"

namespace accelstat::top {

bool Unwell(const DeviceUse& device);

// Panels if they fit `room`, or else a line each, or else some of those lines. `lost` means that
// the daemon is not answering, so the health last reported is out of date.
void AddDevices(const std::vector<DeviceUse>& devices, bool lost, int room, Page& page);

}  // namespace accelstat::top
