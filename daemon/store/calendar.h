#pragma once

#include <vector>

#include "accel/v1/accel.pb.h"
#include "proto/base/status.h"

namespace accelstat {

// The periods that a report is asked for, in its time zone. The client sends the zone's offsets and
// not its name, since the daemon opens no file that a client names.
class Calendar {
 public:
  struct Period {
    int64_t start = 0, end = 0;
  };
  static constexpr int kMaxOffsets = 20'000;

  static absl::StatusOr<Calendar> Of(const accel::v1::HistoryRequest& request);

  // The one that holds this moment. For a report of the whole range, that is its minute.
  Period PeriodAt(int64_t unix_s) const;

 private:
  struct Offset {
    int64_t from, seconds;
  };

  size_t OffsetAt(int64_t unix_s) const;
  int64_t EndOf(size_t offset) const;
  // The first moment at which the zone's clocks show this time, or a later one.
  int64_t FirstAt(int64_t local_s) const;

  accel::v1::HistoryRequest::Period by_{};
  std::vector<Offset> offsets_;  // The first is from the beginning of time.
};

}  // namespace accelstat
