#include "tools/accelctl/command.h"

namespace accelstat {

Run DeclareProbes(Options&) { return nullptr; }

}  // namespace accelstat
