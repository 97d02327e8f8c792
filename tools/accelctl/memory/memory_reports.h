// tt-metal's two summary reports, byte for byte, so that its readers take them.
#pragma once

#include <string>

#include "accel/v1/accel.pb.h"
#include "proto/base/status.h"

namespace accelstat {

// Creates `folder` if need be.
absl::Status WriteMemoryReports(const std::string& folder, const accel::v1::MemoryView& dram,
                                const accel::v1::MemoryView& l1,
                                const accel::v1::MemoryView& l1_small);

}  // namespace accelstat
