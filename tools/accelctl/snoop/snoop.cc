#include "tools/accelctl/command.h"

namespace accelstat {

Run DeclareSnoop(Options&) { return nullptr; }

}  // namespace accelstat
