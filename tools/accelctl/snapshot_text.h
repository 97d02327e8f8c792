#pragma once

#include <string>

#include "accel/v1/accel.pb.h"

namespace accelstat {

uint64_t TotalUs(const accel::v1::UidUsage& usage);

// Tables of the time per uid and of the metrics, for people.
std::string SnapshotText(const accel::v1::Snapshot& snapshot);

}  // namespace accelstat
