#include "tools/accelctl/command.h"

namespace accelstat {

Run DeclareReport(Options&) { return nullptr; }

}  // namespace accelstat
