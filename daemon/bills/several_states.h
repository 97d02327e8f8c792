#pragma once

#include "daemon/bills/many_hosts.h"
#include "daemon/bills/state_books.h"

namespace accelstat {

// A stopped daemon's state, or a backup.
struct SavedState {
  std::string path;
  std::shared_ptr<History> history;
  DeviceRecords records;
};

// The states of several hosts. Of the copies of one host, that which reaches furthest counts.
class SeveralStates final : public ManyHosts {
 public:
  // The states must outlive it.
  SeveralStates(const std::vector<SavedState>& states, ManyHostsRequest request)
      : ManyHosts(std::move(request)), states_(states) {}

  absl::StatusOr<Period> Open() override;
  absl::StatusOr<int64_t> Boundary(int64_t unix_s) override;
  absl::StatusOr<int64_t> NextStart(int64_t unix_s) override;
  absl::StatusOr<int64_t> Read(Period slice, Period period, std::vector<BillLine>& lines) override;
  absl::Status Describe(Period range, bool from_start, accel::v1::History& out) override;

 private:
  // One era of one state.
  struct Part {
    const SavedState* state;
    Era era;
    std::string parent;  // The id of the era before.
    int64_t reach_unix_us = 0;
    uint64_t boot_id = 0;               // Of its machine, at the state's last start.
    std::unique_ptr<StateBooks> books;  // Null if it lacks the job that was asked for.

    Period Within(Period period) const {
      return {std::max(period.start, era.since_unix_s), std::min(period.end, era.until_unix_s)};
    }
  };

  absl::Status AddParts(const SavedState& state, Sql& sql, std::vector<Part>& parts);
  absl::Status ChooseParts();
  absl::Status LeaveOutRepeats(const Part& part, HostFacts& host);

  const std::vector<SavedState>& states_;
  std::vector<Part> parts_;  // In the order of `hosts_`.
};

}  // namespace accelstat
