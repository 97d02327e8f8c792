#pragma once

#include <absl/container/btree_map.h>

#include <optional>
#include <tuple>

#include "daemon/store/calendar.h"
#include "daemon/store/history.h"

namespace accelstat {

// The devices whose usage a report adds up.
struct SlotChoice {
  // `slots` are those of a daemon's devices, by index. All devices include the saved ones that it
  // lacks, but never simulated ones beside real ones alone, nor the other way round.
  static SlotChoice Of(std::span<const uint32_t> slots, std::optional<uint32_t> device);
  bool Has(uint32_t slot) const;

  std::optional<uint32_t> only;
  bool real = false, simulated = false;
};

// Sums the history in short steps, so that the loop can serve others between them. What it holds
// grows with the rows of the answer, and not with the history.
class HistoryQuery {
 public:
  static constexpr size_t kMaxRows = 250'000;

  // No key may be removed from `buckets` until the answer is ready: see History::set_pinned.
  HistoryQuery(const Buckets& buckets, SlotChoice slots, accel::v1::HistoryRequest request,
               int64_t now, std::span<const accel::v1::Recovery> recoveries = {});

  // Does a bounded amount of work. Returns the answer once it is complete.
  std::optional<absl::StatusOr<accel::v1::History>> Step();

 private:
  using RowKey = std::tuple<int64_t, int32_t, JobName, int64_t>;  // Its start, uid, job and end.
  struct Sum {
    Amount amount;
    Provenance provenance;
    bool coarse = false;
  };

  void ChooseRange(int64_t now);
  void OpenNextBucket();
  void AddRow(const UsageRow& row);
  void MoveRowToAnswer();

  const Buckets& buckets_;
  SlotChoice slots_;
  accel::v1::HistoryRequest request_;
  absl::StatusOr<Calendar> calendar_;
  int64_t since_ = 0, until_ = 0;

  Buckets::const_iterator next_;
  Bucket open_;                     // Keeps `left_` alive.
  std::span<const UsageRow> left_;  // Its rows that are not yet in `sums_`.
  Calendar::Period period_;         // Of the answer's rows that they go to.
  bool coarse_ = false;
  absl::btree_map<RowKey, Sum> sums_;
  accel::v1::History answer_;
};

}  // namespace accelstat
