#include "proto/base/version.h"

namespace accelstat {

const char* Version() { return ACCEL_VERSION; }

}  // namespace accelstat
