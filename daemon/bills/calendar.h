#pragma once

#include <absl/time/time.h>

#include "accel/v1/accel.pb.h"

namespace accelstat {

// In Unix seconds.
struct Period {
  int64_t start = 0, end = 0;
};

// The minute, hour, day or month in `zone` that holds a moment. For WHOLE, it is the minute.
Period PeriodAt(int64_t unix_s, accel::v1::HistoryRequest::Period by, absl::TimeZone zone);

}  // namespace accelstat
