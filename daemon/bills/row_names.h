#pragma once

#include <absl/container/node_hash_map.h>

#include "daemon/bills/books.h"
#include "daemon/store/history.h"
#include "daemon/store/usage_table.h"

namespace accelstat {

// Whether a scheduler gave the job its id, so that another cluster may have the same.
bool HasCluster(std::string_view job);

// Whose a stored row of usage is. It points into the RowNames that gave it.
struct Whose {
  const Account* account = nullptr;
  const accel::v1::Labels *of_job = nullptr, *of_user = nullptr;
  const Era* era = nullptr;

  int32_t owner() const {
    return of_job != nullptr && of_job->has_owner() ? of_job->owner() : account->uid;
  }
  // Gives the line its uid, its cluster and its texts, but for those of the device.
  void Name(const Viewer& viewer, BillLine& line) const;
  bool operator==(const Whose&) const = default;
};

// Finds that for the rows of one part of the history. It reads each job's and user's names once.
class RowNames {
 public:
  RowNames(History::Parts parts, Sql& part, const std::vector<Era>& eras, bool jobs_labelled = true)
      : parts_(parts), part_(part), eras_(eras), jobs_labelled_(jobs_labelled) {}

  absl::StatusOr<Whose> Of(const RowKey& key);

 private:
  History::Parts parts_;
  Sql& part_;
  const std::vector<Era>& eras_;
  bool jobs_labelled_;
  absl::node_hash_map<std::pair<int64_t, int64_t>, std::pair<Account, LabelVersions>> jobs_;
  absl::node_hash_map<int32_t, LabelVersions> users_;
};

}  // namespace accelstat
