#pragma once

#include "daemon/bills/lines.h"

namespace accelstat {

// Answers one HistoryRequest, a page at a time and in bounded memory.
//
// It reads the history in slices of time, so that the writer and other bills get their turns, and
// adds each slice to a temporary table. When a period is complete, its rows leave from that table.
class Bill {
 public:
  // Refuses what no history could answer.
  static absl::Status Check(const accel::v1::HistoryRequest& request);

  Bill(std::shared_ptr<History> history, BillScope scope, accel::v1::HistoryRequest request,
       Viewer viewer)
      : history_(std::move(history)),
        scope_(std::move(scope)),
        request_(std::move(request)),
        viewer_(viewer) {}

  // Works for about 10 ms, and may block on the disk. The page may have no rows. Returns whether
  // more pages follow.
  absl::StatusOr<bool> NextPage(accel::v1::History& page);

 private:
  // What tells the answer's rows apart, in their order: the start, a uid, some texts and the end.
  using Key = std::tuple<int64_t, int64_t, std::string, int64_t>;

  absl::Status Start();
  absl::Status ChooseRange(History::Parts parts);
  absl::Status AddSlice();
  absl::StatusOr<int64_t> SliceEnd(History::Parts parts);
  Key Group(accel::v1::HistoryRow& row) const;
  absl::Status AddLines(std::vector<BillLine>& lines);
  absl::Status SendRows(accel::v1::History& page);
  absl::Status Finish(accel::v1::History& page);
  Period PeriodOf(int64_t unix_s) const { return PeriodAt(unix_s, request_.by(), zone_); }

  const std::shared_ptr<History> history_;
  const BillScope scope_;
  const accel::v1::HistoryRequest request_;
  const Viewer viewer_;
  absl::TimeZone zone_;
  std::optional<LineMaker> lines_;
  Rounding rounding_{request_.prices().decimals()};
  std::unique_ptr<Sql> answer_;

  Period range_;
  Period period_;       // Of the rows in `answer_`. It is not yet cut to the range.
  int64_t cursor_ = 0;  // The history before this has been added.
  std::array<std::shared_ptr<void>, 3> pins_;  // The range's ends, and the cursor.
  bool sending_ = false;
  int64_t slices_ = 0;
  Key sent_;  // Of the last row that has left.
  std::optional<uint64_t> idle_energy_uj_;
  uint64_t coarse_rows_ = 0;
};

}  // namespace accelstat
