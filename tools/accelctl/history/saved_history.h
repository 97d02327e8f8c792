// Histories that are read with no daemon: states, backups and a fleet's server.
#pragma once

#include "daemon/bills/several_states.h"
#include "daemon/fleet/postgres.h"

namespace accelstat {

using OnHistoryPage = std::function<void(const accel::v1::History&, bool last)>;

// The files that these paths of --state stand for. A folder with no state.db of its own stands for
// the backups (*.db) and the states in it.
std::vector<std::string> StateFilesOf(const std::vector<std::string>& paths);

class SavedHistory {
 public:
  // Nothing in the files is changed.
  static absl::StatusOr<SavedHistory> OfStates(const std::vector<std::string>& paths);
  static absl::StatusOr<SavedHistory> OfFleet(const std::string& url);

  // If a state is damaged, the pages have what could be read, and the result is DataLoss.
  absl::Status Ask(const ManyHostsRequest& request, const OnHistoryPage& on_page);

 private:
  absl::StatusOr<std::unique_ptr<Books>> BooksFor(const ManyHostsRequest& request);

  std::vector<SavedState> states_;
  std::unique_ptr<Postgres> server_;
};

}  // namespace accelstat
