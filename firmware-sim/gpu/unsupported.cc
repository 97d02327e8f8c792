// The linker makes each name of unsupported.txt an alias of this. Some programs bind lazily, and
// would crash at a name that is missing.
#include "firmware-sim/gpu/pages.h"

ACCEL_NVML AccelNotSupported() { return accelstat::gpu::kNotSupported; }
