#pragma once

#include <memory>

#include "daemon/services.h"

namespace accelstat {

// The file tree, served from the loop and unmounted on destruction. `services` must outlive it.
class Mount : public FileFace {
 public:
  // `on_unmounted` is called if someone else unmounts it.
  static absl::StatusOr<std::unique_ptr<Mount>> Create(const Services& services,
                                                       const std::string& path,
                                                       std::function<void()> on_unmounted);
};

}  // namespace accelstat
