#include "daemon/bills/row_names.h"

#include "driver/host/cgroup.h"
#include "proto/base/uid.h"

namespace accelstat {

bool HasCluster(std::string_view job) { return IsSchedulersJob(job) && job[0] != '('; }

void Whose::Name(const Viewer& viewer, BillLine& line) const {
  accel::v1::HistoryRow& row = line.row;
  row.set_uid(owner());
  row.set_job(std::string(account->JobFor(viewer)));
  row.set_host(era->name);
  if (HasCluster(account->job)) {
    line.cluster = of_job != nullptr && of_job->has_cluster() ? of_job->cluster() : era->cluster;
  }
  if (of_user != nullptr) {
    row.set_user(of_user->name());
    row.set_group(of_user->group());
  }
  if (of_job == nullptr) return;
  row.set_account(of_job->account());
  row.set_namespace_name(of_job->namespace_name());
  row.set_job_id(of_job->id());
  if (viewer.MaySee({static_cast<uid_t>(owner())})) row.set_name(of_job->name());
}

absl::StatusOr<Whose> RowNames::Of(const RowKey& key) {
  const auto [job, new_job] = jobs_.try_emplace({key.uid, key.job});
  auto& [account, versions] = job->second;
  if (new_job) {
    ACCEL_ASSIGN(account, AccountOf(part_, key.uid, key.job));
  }
  // A name that a user made up must not lead to someone else's labels.
  if (new_job && jobs_labelled_ && key.job != 0 && !account.is_private) {
    ACCEL_ASSIGN(versions, LabelVersions::Read(parts_, account.job));
  }
  Whose whose{&account, versions.At(key.start_unix_s), nullptr, &EraAt(eras_, key.start_unix_s)};
  // Nor must a scheduler's job that someone has imitated among their own cgroups.
  if (whose.owner() != account.uid && account.uid != 0 && whose.of_job->has_runs_as() &&
      whose.of_job->runs_as() != account.uid && IsSchedulersJob(account.job))
    whose.of_job = nullptr;
  const auto [user, new_user] = users_.try_emplace(whose.owner());
  if (new_user) {
    ACCEL_ASSIGN(user->second, LabelVersions::Read(parts_, UserSubject(ShownUid(whose.owner()))));
  }
  whose.of_user = user->second.At(key.start_unix_s);
  return whose;
}

}  // namespace accelstat
