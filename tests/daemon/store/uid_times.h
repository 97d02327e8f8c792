#pragma once

#include "tests/e2e/harness/harness.h"

namespace accelstat {

using UidTimes = std::map<int32_t, uint64_t>;

// From `accelctl stats --json` or a ledger. Uids with no time are left out, as in a report.
inline UidTimes TimesOfTotals(const Json& totals) {
  UidTimes times;
  for (const Json& row : totals["uids"]) {
    for (const uint64_t time_us : row["time_us"]) {
      if (time_us > 0) times[row["uid"]] += time_us;
    }
  }
  return times;
}

inline UidTimes TimesOfReport(const Json& report) {
  UidTimes times;
  for (const Json& row : report["rows"]) times[row["uid"]] += row["time_us"].get<uint64_t>();
  return times;
}

inline UidTimes TimesOfHistory(const accel::v1::History& history) {
  UidTimes times;
  for (const auto& row : history.rows()) times[row.uid()] += row.time_us();
  return times;
}

}  // namespace accelstat
