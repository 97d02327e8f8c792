#include "daemon/store/job_series.h"

#include <algorithm>

#include "driver/report/messages.h"
#include "driver/report/shares.h"

namespace accelstat {
namespace {

constexpr int64_t kRetireAfterSeconds = 3600;

}  // namespace

JobSeries::JobSeries(uint32_t limit, const Ledger& ledger) : limit_(limit) {
  jobless_ = {ledger.total_time_us(), ledger.energy_uj() - ledger.idle_energy_uj()};
  const std::vector<AccountShare> jobs = ledger.jobs().IdlestFirst();
  for (auto job = jobs.rbegin(); job != jobs.rend(); ++job) {
    jobless_.time_us -= std::min(jobless_.time_us, job->amount.time_us);
    jobless_.energy_uj -= std::min(jobless_.energy_uj, job->amount.energy_uj);
    AddToJob(job->account, job->amount, 0);
  }
}

JobSeries::JobSeries(uint32_t limit, const accel::v1::SavedSeries& saved)
    : limit_(UINT32_MAX),
      jobless_(ShareOf(saved.jobless()).amount),
      overflow_(ShareOf(saved.overflow()).amount),
      retired_(ShareOf(saved.retired()).amount) {
  for (int i = 0; i < std::min(saved.series_size(), saved.active_unix_s_size()); ++i) {
    const auto [account, amount] = ShareOf(saved.series(i));
    AddToJob(account, amount, saved.active_unix_s(i));
  }
  SetLimit(limit);
}

accel::v1::SavedSeries JobSeries::Save() const {
  accel::v1::SavedSeries saved;
  for (const Series& series : series_) {
    FillJob({series.account, series.amount}, true, *saved.add_series());
    saved.add_active_unix_s(series.active_unix_s);
  }
  FillJob({{}, jobless_}, true, *saved.mutable_jobless());
  FillJob({{}, overflow_}, true, *saved.mutable_overflow());
  FillJob({{}, retired_}, true, *saved.mutable_retired());
  return saved;
}

template <typename Which>
void JobSeries::Retire(const Which& which) {
  const size_t count = std::erase_if(series_, [&](const Series& series) {
    if (!which(series)) return false;
    retired_ += series.amount;
    return true;
  });
  if (count == 0) return;
  places_.clear();
  for (size_t place = 0; place < series_.size(); ++place) places_[series_[place].account] = place;
}

void JobSeries::SetLimit(uint32_t limit) {
  limit_ = limit;
  if (series_.size() <= limit) return;
  const uint64_t last = series_[series_.size() - limit - 1].serial;
  Retire([last](const Series& series) { return series.serial <= last; });
}

void JobSeries::Add(const Report& report, int64_t unix_s) {
  ForEachShare(report, [&](int32_t uid, std::string_view job, const Amount& amount) {
    if (job.empty()) {
      jobless_ += amount;
    } else if (job != kIdleJob) {
      AddToJob({uid, std::string(job)}, amount, unix_s);
    }
  });
}

void JobSeries::AddToJob(const Account& account, const Amount& amount, int64_t unix_s) {
  auto place = places_.find(account);
  if (place == places_.end()) {
    if (series_.size() >= limit_ && std::exchange(looked_unix_s_, unix_s) != unix_s) {
      Retire([unix_s](const Series& series) {
        return series.active_unix_s <= unix_s - kRetireAfterSeconds;
      });
    }
    if (series_.size() >= limit_ || account.job == kOtherJobs) {
      overflow_ += amount;
      return;
    }
    place = places_.emplace(account, series_.size()).first;
    series_.push_back({.account = account, .serial = begun_++});
  }
  series_[place->second].amount += amount;
  series_[place->second].active_unix_s = unix_s;
}

}  // namespace accelstat
