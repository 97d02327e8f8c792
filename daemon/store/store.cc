#include "daemon/store/store.h"

namespace accelstat {

absl::StatusOr<std::unique_ptr<Store>> Store::Open(Loop&, const std::string&) { return nullptr; }

}  // namespace accelstat
