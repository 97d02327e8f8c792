#include "daemon/bills/calendar.h"

#include "daemon/store/bookings.h"

namespace accelstat {
namespace {

// An hour that the clocks repeat is two periods, and one in which they change is cut there.
Period HourAt(int64_t unix_s, absl::TimeZone zone) {
  const auto offset_at = [zone](int64_t at) { return zone.At(absl::FromUnixSeconds(at)).offset; };
  const int offset = offset_at(unix_s);
  Period hour{PeriodStart(unix_s + offset, 3600) - offset};
  hour.end = hour.start + 3600;
  while (offset_at(hour.start) != offset) ++hour.start;
  while (offset_at(hour.end - 1) != offset) --hour.end;
  return hour;
}

template <typename Civil>
Period CivilPeriodAt(int64_t unix_s, absl::TimeZone zone) {
  const auto start_of = [zone](Civil civil) {
    return absl::ToUnixSeconds(absl::FromCivil(civil, zone));
  };
  Civil civil(zone.At(absl::FromUnixSeconds(unix_s)).cs);
  // Clocks that go back across midnight show the old date again, but the new day has begun.
  while (start_of(civil + 1) <= unix_s) ++civil;
  return {start_of(civil), start_of(civil + 1)};
}

}  // namespace

Period PeriodAt(int64_t unix_s, accel::v1::HistoryRequest::Period by, absl::TimeZone zone) {
  using accel::v1::HistoryRequest;
  if (by == HistoryRequest::HOUR) return HourAt(unix_s, zone);
  if (by == HistoryRequest::DAY) return CivilPeriodAt<absl::CivilDay>(unix_s, zone);
  if (by == HistoryRequest::MONTH) return CivilPeriodAt<absl::CivilMonth>(unix_s, zone);
  const int64_t start = PeriodStart(unix_s, kMinuteSeconds);
  return {start, start + kMinuteSeconds};
}

}  // namespace accelstat
