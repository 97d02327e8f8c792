// Labels that found no daemon. They wait in a folder beside its socket, so that a job which starts
// or ends during a restart is billed all the same.
#pragma once

#include <functional>

#include "accel/v1/accel.pb.h"
#include "proto/base/status.h"

namespace accelstat {

// The request must have its date.
absl::Status SpoolLabel(const std::string& socket, const accel::v1::LabelRequest& request);

// Offers them in order, and removes each that `take` accepts. It stops at one that it refuses. Only
// a folder that none but root or this user may write is read.
void DrainLabels(const std::string& socket,
                 const std::function<bool(const accel::v1::LabelRequest&)>& take);

}  // namespace accelstat
