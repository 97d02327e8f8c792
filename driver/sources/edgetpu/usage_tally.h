#pragma once

#include "driver/report/report.h"
#include "driver/sources/edgetpu/usage_text.h"

namespace accelstat {

// Charges the growth of tpu_usage, which anyone may have cleared since the last reading. Baselines:
//
//   time/UID/COLUMN   the last value read
//   header            a checksum of the frequencies
//   hidden            rows from before accounting began may lie beyond the cut
void ChargeUsageText(const UsageText& usage, bool first, Baselines& baselines, Report& report);

}  // namespace accelstat
