#include "tools/accelctl/command.h"

namespace accelstat {

Run DeclareTop(Options&) { return nullptr; }

}  // namespace accelstat
