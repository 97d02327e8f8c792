// What a bill reads: one state, several, or a fleet's server. The Bill does all the rest, so each
// of them gives the same answer for the same usage.
#pragma once

#include "daemon/bills/calendar.h"
#include "daemon/bills/money.h"

namespace accelstat {

// Usage with its names. It is a part of a row of the answer.
struct BillLine {
  // Its period is that of the bill, not yet cut to the range, or else a stored one that sticks out.
  accel::v1::HistoryRow row;
  Sum sum;
  const accel::v1::BilledDevice* device = nullptr;  // One that it is of. All have the same prices.
  std::optional<std::string> cluster;               // Of a scheduler's job.
  ExactCost cost = 0;
};

// Each is made for one request, whose devices, uid and job it keeps to. Every call may block.
class Books {
 public:
  virtual ~Books() = default;

  // Call it first. It gives the first and the last second that are stored, or else a period that
  // ends before it starts.
  virtual absl::StatusOr<Period> Open() = 0;
  // A time inside a stored period moves back to the period's start. The rule is the same for both
  // ends of a range, so ranges that meet neither overlap nor leave a hole.
  virtual absl::StatusOr<int64_t> Boundary(int64_t unix_s) = 0;
  // No period is merged across the ends of this range from now on.
  virtual void Keep(Period) {}
  // There is no usage from `unix_s` to the result, which is INT64_MAX if there is no more.
  virtual absl::StatusOr<int64_t> NextStart(int64_t unix_s) = 0;
  // Adds the usage that starts in the first part of `slice`, and returns that part's end. The slice
  // has no usage outside `period`. A part may be empty once damage has been mended.
  virtual absl::StatusOr<int64_t> Read(Period slice, Period period,
                                       std::vector<BillLine>& lines) = 0;
  // Adds the devices, and what may be missing. With `from_start`, that includes the time before
  // each device's history.
  virtual absl::Status Describe(Period range, bool from_start, accel::v1::History& out) = 0;

  virtual int64_t now() const = 0;
  // If so, a uid does not say who a user is.
  virtual bool has_many_hosts() const { return false; }
};

}  // namespace accelstat
