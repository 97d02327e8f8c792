// Probe results in the shape of XRT's dumps.
#pragma once

#include <span>
#include <string>

#include "accel/v1/accel.pb.h"

namespace accelstat {

// How many of a job's values are this action's.
inline uint32_t SlotsOf(const accel::v1::ProbeAction& action) {
  return action.kind() == accel::v1::ProbeAction::WRITE_REG ? 0 : std::max(1u, action.array_size());
}

// Both names end in the local time, to the microsecond, and have no extension.
std::string ContextDumpName(uint64_t context);
std::string RunDumpName(uint64_t context, uint64_t run);

// {probe: {variable: number or array}}, or empty if nothing fired. `indent` is that of its braces.
// `values` are those of a job that ran with `probes`.
std::string RunJson(const accel::v1::SetProbesRequest& probes, std::span<const uint64_t> values,
                    size_t indent);

}  // namespace accelstat
