#pragma once

#include "tools/accelctl/history/query.h"

namespace accelstat {

// The first jobs of a range in some order, found in bounded memory.
struct JobList {
  enum class Order : uint8_t { kLatest, kIdlest };
  static absl::StatusOr<JobList> Ask(HistoryQuery& query, accel::v1::HistoryRequest request,
                                     Order order, size_t limit, bool only_holding = false);

  std::vector<accel::v1::HistoryRow> rows;
  size_t left_out = 0;
  uint64_t unattributed_us =
      0;  // Busy time of no known job, which may be that of one that seems idle.
  accel::v1::History last_page;
};

}  // namespace accelstat
