// The groups of a device's files. Each keeps a reference to its argument.
#pragma once

#include "driver/device/device.h"

namespace accelstat {

Attributes UsageAttributes(Ledger& ledger);          // usage/
Attributes AccountAttributes(const Device& device);  // about, and accounts/
Attributes MemoryAttributes(DeviceMemory& memory);   // memory/
Attributes ContextAttributes(Contexts& contexts);    // clients, and programs/

}  // namespace accelstat
