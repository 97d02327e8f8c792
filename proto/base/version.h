#pragma once

namespace accelstat {

// The release, as MAJOR.MINOR.PATCH.
const char* Version();

}  // namespace accelstat
