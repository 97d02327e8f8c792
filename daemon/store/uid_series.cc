#include "daemon/store/uid_series.h"

#include <algorithm>
#include <numeric>

namespace accelstat {
namespace {

std::vector<UidTime> BusiestFirst(const UidRows& rows) {
  std::vector<UidTime> times;
  for (size_t i = 0; i < rows.uids.size(); ++i) {
    if (rows.uids[i] == kOverflowUid) continue;
    const std::span<const uint64_t> row = rows.row(i);
    times.push_back({rows.uids[i], std::accumulate(row.begin(), row.end(), uint64_t{0})});
  }
  std::ranges::stable_sort(times, std::greater(), &UidTime::time_us);
  return times;
}

}  // namespace

UidSeries::UidSeries(uint32_t limit, const Ledger& ledger)
    : UidSeries(limit, BusiestFirst(*ledger.Rows(Since::kStart)), ledger.total_time_us()) {}

UidSeries::UidSeries(uint32_t limit, std::vector<UidTime> series, uint64_t total_us)
    : series_(std::move(series)), total_us_(total_us) {
  SetLimit(limit);
}

void UidSeries::SetLimit(uint32_t limit) {
  limit_ = limit;
  series_.resize(std::min<size_t>(series_.size(), limit));
  series_.shrink_to_fit();
  places_.clear();
  for (size_t place = 0; place < series_.size(); ++place) places_[series_[place].uid] = place;
}

void UidSeries::OnReport(const Report& report) {
  for (const auto& [account, amount] : report.usage) {
    total_us_ += amount.time_us;
    if (const auto place = places_.find(account.uid); place != places_.end()) {
      series_[place->second].time_us += amount.time_us;
    } else if (series_.size() < limit_ && amount.time_us > 0 && account.uid != kOverflowUid) {
      places_[account.uid] = series_.size();
      series_.push_back({account.uid, amount.time_us});
    }
  }
}

uint64_t UidSeries::overflow_us() const {
  uint64_t left_us = total_us_;
  for (const UidTime& series : series_) left_us -= series.time_us;
  return left_us;
}

}  // namespace accelstat
