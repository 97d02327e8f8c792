#include "tools/accelctl/command.h"

namespace accelstat {

Run DeclareRecord(Options&) { return nullptr; }

}  // namespace accelstat
