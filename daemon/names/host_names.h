// The names that the host has for users, pods and containers. Each call may block.
#pragma once

#include <optional>

#include "accel/v1/accel.pb.h"

namespace accelstat {

// The user's name and primary group.
std::optional<accel::v1::Labels> LabelsOfUser(uid_t uid);

bool HostMayName(std::string_view job);
// From files below `root` that only kubelet and root's container engines write.
std::optional<accel::v1::Labels> LabelsOfJob(const std::string& root, std::string_view job);

}  // namespace accelstat
