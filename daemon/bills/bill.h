#pragma once

#include "daemon/bills/pricing.h"
#include "daemon/store/sql.h"

namespace accelstat {

// Answers one HistoryRequest, a page at a time and in bounded memory.
//
// It reads the books in slices of time, and adds each slice to a temporary table. When a period is
// complete, its rows leave from that table.
class Bill {
 public:
  // Refuses what no history could answer.
  static absl::Status Check(const accel::v1::HistoryRequest& request);

  // The books must be for the same request.
  Bill(std::unique_ptr<Books> books, accel::v1::HistoryRequest request)
      : books_(std::move(books)), request_(std::move(request)) {}

  // Works for about 10 ms, and may block on the disk. The page may have no rows. Returns whether
  // more pages follow.
  absl::StatusOr<bool> NextPage(accel::v1::History& page);

 private:
  // What tells the answer's rows apart, in their order: the start, a uid, some texts and the end.
  using Key = std::tuple<int64_t, int64_t, std::string, int64_t>;

  absl::Status Start();
  absl::Status AddSlice();
  Key Group(accel::v1::HistoryRow& row) const;
  absl::Status AddLines(std::vector<BillLine>& lines);
  absl::Status SendRows(accel::v1::History& page);
  absl::Status Finish(accel::v1::History& page);
  Period PeriodOf(int64_t unix_s) const { return PeriodAt(unix_s, request_.by(), zone_); }

  const std::unique_ptr<Books> books_;
  const accel::v1::HistoryRequest request_;
  absl::TimeZone zone_;
  Pricing pricing_{request_};
  Rounding rounding_{request_.prices().decimals()};
  std::unique_ptr<Sql> answer_;

  Period range_;
  Period period_;       // Of the rows in `answer_`. It is not yet cut to the range.
  int64_t cursor_ = 0;  // The history before this has been added.
  bool period_begun_ = false;
  bool sending_ = false;
  int64_t slices_ = 0;
  Key sent_;  // Of the last row that has left.
  std::optional<uint64_t> idle_energy_uj_;
  uint64_t coarse_rows_ = 0;
};

}  // namespace accelstat
