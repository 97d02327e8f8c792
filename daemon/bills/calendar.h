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

// A stored sum cannot be split, and is not put in a period that only part of it belongs to.
inline Period ShownPeriod(Period stored, Period asked, accel::v1::HistoryRequest::Period by) {
  return by != accel::v1::HistoryRequest::WHOLE && stored.end > asked.end ? stored : asked;
}

}  // namespace accelstat
