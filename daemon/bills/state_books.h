#pragma once

#include "daemon/bills/job_names.h"
#include "daemon/bills/row_names.h"
#include "daemon/bills/scope.h"

namespace accelstat {

// One host's history. It is read in slices, so that the writer and other bills get their turns.
class StateBooks final : public Books {
 public:
  StateBooks(std::shared_ptr<History> history, BillScope scope, accel::v1::HistoryRequest request,
             Viewer viewer)
      : history_(std::move(history)),
        scope_(std::move(scope)),
        request_(std::move(request)),
        viewer_(viewer) {}

  absl::StatusOr<Period> Open() override;
  absl::StatusOr<int64_t> Boundary(int64_t unix_s) override;
  void Keep(Period range) override;
  absl::StatusOr<int64_t> NextStart(int64_t unix_s) override;
  absl::StatusOr<int64_t> Read(Period slice, Period period, std::vector<BillLine>& lines) override;
  absl::Status Describe(Period range, bool from_start, accel::v1::History& out) override;
  int64_t now() const override { return scope_.now; }

  const JobChoice& job() const { return job_; }

 private:
  absl::Status ReadNames(History::Parts parts);
  absl::Status AddLines(History::Parts parts, Sql& part, Period slice, Period period,
                        std::vector<BillLine>& lines) const;

  const std::shared_ptr<History> history_;
  BillScope scope_;
  const accel::v1::HistoryRequest request_;
  const Viewer viewer_;
  std::vector<Era> eras_;
  JobChoice job_;
  bool jobs_labelled_ = false;
  std::vector<std::shared_ptr<void>> range_pins_;
  std::shared_ptr<void> cursor_pin_, next_pin_;
};

}  // namespace accelstat
