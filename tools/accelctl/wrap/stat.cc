#include "tools/accelctl/command.h"

namespace accelstat {

Run DeclareStat(Options&) { return nullptr; }

}  // namespace accelstat
