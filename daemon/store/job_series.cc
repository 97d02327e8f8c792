#include "daemon/store/job_series.h"

#include <algorithm>

#include "driver/report/messages.h"

namespace accelstat {
namespace {

constexpr int64_t kRetireAfterSeconds = 3600;

}  // namespace

JobSeries::JobSeries(uint32_t limit, const Ledger& ledger) : limit_(limit) {
  jobless_ = {ledger.total_time_us(), ledger.energy_uj() - ledger.idle_energy_uj()};
  const std::vector<Usage> jobs = ledger.jobs().IdlestFirst();
  for (auto job = jobs.rbegin(); job != jobs.rend(); ++job) {
    jobless_.time_us -= std::min(jobless_.time_us, job->amount.time_us);
    jobless_.energy_uj -= std::min(jobless_.energy_uj, job->amount.energy_uj);
    AddToJob(job->account, job->amount, 0);
  }
}

JobSeries::JobSeries(uint32_t limit, const accel::v1::SavedSeries& saved)
    : limit_(UINT32_MAX),
      jobless_(RestoreUsage(saved.jobless()).amount),
      overflow_(RestoreUsage(saved.overflow()).amount),
      retired_(RestoreUsage(saved.retired()).amount) {
  for (int i = 0; i < std::min(saved.series_size(), saved.active_unix_s_size()); ++i) {
    const auto [account, amount] = RestoreUsage(saved.series(i));
    if (account.is_private) {
      retired_ += amount;  // An earlier release showed this name.
    } else {
      AddToJob(account, amount, saved.active_unix_s(i));
    }
  }
  SetLimit(limit);
}

accel::v1::SavedSeries JobSeries::Save() const {
  accel::v1::SavedSeries saved;
  for (const Series& series : series_) {
    *saved.add_series() = SaveUsage({series.account, series.amount});
    saved.add_active_unix_s(series.active_unix_s);
  }
  *saved.mutable_jobless() = SaveUsage({{}, jobless_});
  *saved.mutable_overflow() = SaveUsage({{}, overflow_});
  *saved.mutable_retired() = SaveUsage({{}, retired_});
  return saved;
}

template <typename Which>
void JobSeries::Retire(const Which& which) {
  const size_t count = std::erase_if(series_, [&](const Series& series) {
    if (!which(series)) return false;
    retired_ += series.amount;
    if (--places_of_uid_[series.account.uid] == 0) places_of_uid_.erase(series.account.uid);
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
  for (const auto& [account, amount] : report.usage) {
    if (account.job.empty()) {
      jobless_ += amount;
    } else if (account.job != kIdleJob && amount != Amount()) {
      AddToJob(account, amount, unix_s);
    }
  }
}

void JobSeries::AddHolders(const Report& report, int64_t unix_s) {
  for (const auto& [account, amount] : report.usage) {
    if (amount.held_us > 0) AddToJob({account.uid}, amount, unix_s);
  }
}

void JobSeries::MakeRoomFor(int32_t uid, int64_t unix_s) {
  if (std::exchange(looked_unix_s_, unix_s) != unix_s) {
    Retire([unix_s](const Series& series) {
      return series.active_unix_s <= unix_s - kRetireAfterSeconds;
    });
  }
  if (series_.size() < limit_ || series_.empty()) return;
  const auto [richest, most] =
      *std::ranges::max_element(places_of_uid_, {}, [](const auto& entry) { return entry.second; });
  const auto own = places_of_uid_.find(uid);
  if (most <= (own == places_of_uid_.end() ? 0 : own->second) + 1) return;
  const uint64_t idlest = std::ranges::min(series_, {}, [from = richest](const Series& series) {
                            return std::pair(series.account.uid != from, series.active_unix_s);
                          }).serial;
  Retire([idlest](const Series& series) { return series.serial == idlest; });
}

void JobSeries::AddToJob(const Account& named, const Amount& amount, int64_t unix_s) {
  const Account account{named.uid, std::string(named.JobFor(kPublic))};
  auto place = places_.find(account);
  if (place == places_.end()) {
    if (series_.size() >= limit_ && account.job != kOtherJobs) MakeRoomFor(account.uid, unix_s);
    if (series_.size() >= limit_ || account.job == kOtherJobs) {
      overflow_ += amount;
      return;
    }
    ++places_of_uid_[account.uid];
    place = places_.emplace(account, series_.size()).first;
    series_.push_back({.account = account, .serial = begun_++});
  }
  series_[place->second].amount += amount;
  series_[place->second].active_unix_s = unix_s;
}

}  // namespace accelstat
