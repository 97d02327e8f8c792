#pragma once

#include <memory>
#include <span>

#include "daemon/admins.h"
#include "daemon/loop.h"
#include "driver/device.h"

namespace accelstat {

// The file tree, served from the loop. It is unmounted when this goes.
class Mount {
 public:
  // `on_unmounted` is called if someone else unmounts it.
  static absl::StatusOr<std::unique_ptr<Mount>> Create(Loop& loop, const std::string& path,
                                                       std::span<Device* const> devices,
                                                       const Admins& admins,
                                                       std::function<void()> on_unmounted);
  virtual ~Mount() = default;
};

}  // namespace accelstat
