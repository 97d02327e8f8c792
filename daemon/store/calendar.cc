#include "daemon/store/calendar.h"

#include <absl/time/civil_time.h>

#include <algorithm>

#include "daemon/store/history.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRequest;

constexpr int64_t kSecondsInDay = 86'400;

}  // namespace

absl::StatusOr<Calendar> Calendar::Of(const HistoryRequest& request) {
  if (!HistoryRequest::Period_IsValid(request.by())) {
    return Invalid("period {} is none of WHOLE, MINUTE, HOUR, DAY and MONTH", int{request.by()});
  }
  if (request.zone_size() > kMaxOffsets) return Invalid("a zone may have {} offsets", kMaxOffsets);
  Calendar calendar;
  calendar.by_ = request.by();
  std::vector<Offset>& offsets = calendar.offsets_;
  for (const accel::v1::ZoneOffset& offset : request.zone()) {
    if (std::abs(int64_t{offset.seconds()}) >= kSecondsInDay) {
      return Invalid("offset {} of the zone is a day or more", offsets.size() + 1);
    }
    if (!offsets.empty() && offset.from_unix_s() <= offsets.back().from) {
      return Invalid("offset {} of the zone is not later than the one before", offsets.size() + 1);
    }
    offsets.push_back({offset.from_unix_s(), offset.seconds()});
  }
  if (offsets.empty()) offsets.push_back({});
  offsets[0].from = INT64_MIN;
  return calendar;
}

size_t Calendar::OffsetAt(int64_t unix_s) const {
  const auto later = std::ranges::upper_bound(offsets_, unix_s, {}, &Offset::from);
  return static_cast<size_t>(later - offsets_.begin()) - 1;
}

int64_t Calendar::EndOf(size_t offset) const {
  return offset + 1 < offsets_.size() ? offsets_[offset + 1].from : INT64_MAX;
}

int64_t Calendar::FirstAt(int64_t local_s) const {
  for (size_t i = OffsetAt(local_s - kSecondsInDay);; ++i) {
    const int64_t moment = std::max(offsets_[i].from, local_s - offsets_[i].seconds);
    if (moment < EndOf(i)) return moment;
  }
}

Calendar::Period Calendar::PeriodAt(int64_t unix_s) const {
  if (by_ == HistoryRequest::WHOLE || by_ == HistoryRequest::MINUTE) {
    return {PeriodStart(unix_s, 60), PeriodStart(unix_s, 60) + 60};
  }
  const size_t index = OffsetAt(unix_s);
  const Offset& offset = offsets_[index];
  if (by_ == HistoryRequest::HOUR) {  // An hour that the clocks repeat is two periods.
    const int64_t start = PeriodStart(unix_s + offset.seconds, 3600) - offset.seconds;
    return {std::max(start, offset.from), std::min(start + 3600, EndOf(index))};
  }
  const auto period_of = [&](auto civil) {
    const auto start_of = [this](absl::CivilSecond local) {
      return FirstAt(local - absl::CivilSecond());
    };
    // Clocks that go back across midnight show the old date again, but the new day has begun.
    while (start_of(civil + 1) <= unix_s) ++civil;
    return Period{start_of(civil), start_of(civil + 1)};
  };
  const absl::CivilSecond local = absl::CivilSecond() + (unix_s + offset.seconds);
  return by_ == HistoryRequest::DAY ? period_of(absl::CivilDay(local))
                                    : period_of(absl::CivilMonth(local));
}

}  // namespace accelstat
