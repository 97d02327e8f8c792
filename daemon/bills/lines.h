// Turns stored rows of usage into lines of a bill: each gets its names, its payer and its cost.
#pragma once

#include "daemon/bills/job_names.h"
#include "daemon/bills/money.h"
#include "daemon/bills/scope.h"
#include "daemon/store/usage_table.h"

namespace accelstat {

// A part of a row of the answer.
struct BillLine {
  accel::v1::HistoryRow row;  // Its period is whole, and not yet cut to the range.
  ExactCost cost = 0;
};

class LineMaker {
 public:
  // The scope and the request must outlive it.
  static absl::StatusOr<LineMaker> Of(History::Parts parts, const BillScope& scope,
                                      const accel::v1::HistoryRequest& request,
                                      const Viewer& viewer);

  // Of the stored rows that start in `slice`, which lies in `period`.
  absl::Status Add(History::Parts parts, Sql& part, Period slice, Period period,
                   std::vector<BillLine>& lines) const;
  void ListDevices(accel::v1::History& out) const;

 private:
  struct PricedDevice {
    accel::v1::BilledDevice about;
    std::vector<const accel::v1::Prices::Price*> prices;
  };
  struct Source;
  class Names;

  LineMaker(const BillScope& scope, const accel::v1::HistoryRequest& request, const Viewer& viewer)
      : scope_(&scope), request_(&request), viewer_(viewer) {}
  absl::Status AddLine(const Source& source, const Sum& sum, std::vector<BillLine>& lines) const;
  std::string PayerOf(const accel::v1::HistoryRow& row) const;

  const BillScope* scope_;
  const accel::v1::HistoryRequest* request_;
  Viewer viewer_;
  JobChoice job_;
  bool jobs_labelled_ = false;
  bool jobs_matter_ = false;  // Otherwise a uid's jobs are summed unread, which is faster.
  std::map<uint32_t, PricedDevice> devices_;
};

}  // namespace accelstat
