#pragma once

#include <optional>

#include "accel/v1/accel.pb.h"
#include "daemon/store/history.h"
#include "proto/base/status.h"

namespace accelstat {

// Sums a snapshot of the history in short steps, so that the loop can serve others between them.
class HistoryQuery {
 public:
  static constexpr size_t kMaxRows = 250'000;

  HistoryQuery(const Buckets& buckets, uint32_t device, accel::v1::HistoryRequest request,
               int64_t now);

  // The answer, once there is one.
  std::optional<absl::StatusOr<accel::v1::History>> Step();

 private:
  struct Part {
    int64_t start, seconds;  // Of the row that it belongs to.
    std::span<const UidTime> left;
    Bucket bucket;
  };
  static bool Later(const Part& a, const Part& b);

  absl::Status status_;
  std::vector<Part> parts_;  // A heap: the first in the answer's order is on top.
  accel::v1::History answer_;
};

}  // namespace accelstat
