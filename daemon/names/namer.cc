#include "daemon/names/namer.h"

#include "daemon/names/host_names.h"
#include "daemon/store/bookings.h"
#include "proto/base/uid.h"

namespace accelstat {
namespace {

// In a quarter of an hour. Only made-up workloads have more.
constexpr size_t kMostLookups = 16'384;
constexpr auto kLookupPatience = std::chrono::seconds(1);

}  // namespace

void Namer::Note(const Account& account, int64_t unix_s) {
  const int64_t quarter = PeriodStart(unix_s, kQuarterSeconds);
  if (std::exchange(quarter_, quarter) != quarter) noted_.clear();
  const auto want = [&](Account subject) {
    if (std::max(noted_.size(), wanted_.size()) >= kMostLookups || !noted_.insert(subject).second)
      return;
    wanted_.emplace_back(std::move(subject), unix_s);
  };
  if (ShownUid(account.uid) >= 0) want({account.uid});
  if (!account.is_private && HostMayName(account.job)) want({0, account.job});
  LookUp();
}

void Namer::LookUp() {
  if (wanted_.empty() || (thread_ && !thread_->idle())) return;
  if (!thread_) {
    thread_.emplace(loop_, kLookupPatience, [this] {
      hung_ = true;
      Release();
    });
  }
  const auto found = std::make_shared<std::vector<LabelChange>>();
  const auto users = std::make_shared<std::map<int64_t, std::string>>();
  const auto look_up = [found, users, wanted = std::exchange(wanted_, {}), root = host_root_] {
    for (const auto& [account, unix_s] : wanted) {
      if (!account.job.empty()) {
        if (auto labels = LabelsOfJob(root, account.job))
          found->push_back({account.job, *labels, LabelChange::kFound});
      } else if (auto labels = LabelsOfUser(static_cast<uid_t>(account.uid))) {
        found->push_back(
            {UserSubject(ShownUid(account.uid)), *labels, LabelChange::kFromNow, unix_s});
        (*users)[ShownUid(account.uid)] = labels->name();
      }
    }
    return absl::OkStatus();
  };
  thread_->Run(look_up, [this, found, users](const absl::Status&) {
    hung_ = false;
    for (auto& [uid, name] : *users) user_names_[uid] = std::move(name);
    if (!found->empty()) on_found_(std::move(*found));
    wanted_.empty() ? Release() : LookUp();
  });
}

void Namer::WhenDone(std::function<void()> then) {
  waiting_.push_back(std::move(then));
  if (hung_ || !thread_ || thread_->idle()) Release();
}

void Namer::Release() {
  for (const auto& then : std::exchange(waiting_, {})) then();
}

}  // namespace accelstat
