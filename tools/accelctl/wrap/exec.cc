#include "tools/accelctl/command.h"

namespace accelstat {

Run DeclareExec(Options&) { return nullptr; }

}  // namespace accelstat
