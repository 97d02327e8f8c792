#pragma once

#include "driver/report/report.h"
#include "driver/sources/edgetpu/usage_text.h"

namespace accelstat {

using EdgeTpuState = accel::state::EdgeTpu;

// Charges the growth of tpu_usage, which anyone may have cleared since the last reading.
void ChargeUsageText(const UsageText& usage, bool first, EdgeTpuState& state, Report& report);

}  // namespace accelstat
