#include "daemon/http/uid_series.h"

#include <algorithm>

namespace accelstat {

void UidSeries::Update(const UidRows& rows) {
  frequencies_khz_ = rows.frequencies_khz;
  frequency_us_.assign(frequencies_khz_.size(), 0);
  const bool has_room = series_.size() < limit_;
  std::vector<Series> newcomers;
  uint64_t total_us = 0;
  auto next = series_.begin();
  for (size_t i = 0; i < rows.uids.size(); ++i) {
    const int32_t uid = rows.uids[i];
    uint64_t row_us = 0;
    size_t column = 0;
    for (const uint64_t cell : rows.row(i)) {
      row_us += cell;
      frequency_us_[column++] += cell;
    }
    total_us += row_us;
    for (; next != series_.end() && next->uid < uid; ++next) next->row_us = 0;
    if (next != series_.end() && next->uid == uid) {
      next->time_us += row_us >= next->row_us ? row_us - next->row_us : row_us;
      next->row_us = row_us;
      ++next;
    } else if (has_room && uid != kOverflowUid) {
      newcomers.push_back({uid, row_us, row_us});
    }
  }
  for (; next != series_.end(); ++next) next->row_us = 0;
  Admit(std::move(newcomers));
  overflow_us_ = total_us;
  for (const Series& series : series_) overflow_us_ -= series.time_us;
}

void UidSeries::Admit(std::vector<Series> newcomers) {
  const auto by_uid = [](const Series& a, const Series& b) { return a.uid < b.uid; };
  if (const size_t room = limit_ - series_.size(); newcomers.size() > room) {
    const auto end = newcomers.begin() + static_cast<ptrdiff_t>(room);
    std::nth_element(newcomers.begin(), end, newcomers.end(), [](const Series& a, const Series& b) {
      return a.time_us != b.time_us ? a.time_us > b.time_us : a.uid < b.uid;
    });
    newcomers.erase(end, newcomers.end());
    std::sort(newcomers.begin(), newcomers.end(), by_uid);
  }
  const auto middle = series_.insert(series_.end(), newcomers.begin(), newcomers.end());
  std::inplace_merge(series_.begin(), middle, series_.end(), by_uid);
}

}  // namespace accelstat
