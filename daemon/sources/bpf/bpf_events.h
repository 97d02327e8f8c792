#pragma once

#include "driver/host/kernel_events.h"
#include "driver/host/procfs.h"

namespace accelstat {

// Kernel events by BPF. It loads nothing until it is asked to listen, and pins nothing, so its
// programs and maps end with the daemon.
std::shared_ptr<KernelEvents> MakeBpfEvents(const Procfs& procfs);

}  // namespace accelstat
