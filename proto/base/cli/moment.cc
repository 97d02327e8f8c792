#include "proto/base/cli/moment.h"

#include <algorithm>

#include "proto/base/text.h"
#include "proto/base/time.h"

namespace accelstat {

absl::StatusOr<int64_t> ParseMoment(std::string_view text, int64_t now, absl::TimeZone zone) {
  std::string plain = Lower(Trim(text));
  if (plain == "now") return now;
  if (const auto ago = ParseDurationNs(plain); ago.ok()) {
    return std::max<int64_t>(0, now - static_cast<int64_t>(*ago / 1'000'000'000));
  }
  if (plain.size() > 10 && plain[4] == '-' && plain[10] == 't') plain[10] = ' ';
  if (plain.size() == 7 && plain[4] == '-') plain += "-01";
  for (const char* clock : {"", " %H:%M", " %H:%M:%E*S"}) {
    for (const std::string_view offset : {"", " %Ez", " utc"}) {
      absl::Time time;
      if (!absl::ParseTime(fmt::format("%E4Y-%m-%d{}{}", clock, offset), plain,
                           offset.empty() ? zone : absl::UTCTimeZone(), &time, nullptr)) {
        continue;
      }
      // East of Greenwich, 1970 began before the epoch.
      if (zone.At(time).cs.year() >= 1970 && time != absl::InfiniteFuture()) {
        return std::max<int64_t>(0, absl::ToUnixSeconds(time));
      }
    }
  }
  return Invalid(
      "{} is neither a time ago, such as 2h or 7d, nor a date from 1970 on, such as 2025-03-01 or "
      "2025-03-01T14:30+01:00",
      Quote(text));
}

std::string FormatMoment(int64_t unix_s, absl::TimeZone zone) {
  return absl::FormatTime(
      zone == absl::UTCTimeZone() ? "%E4Y-%m-%dT%H:%M:%SZ" : "%E4Y-%m-%dT%H:%M:%S%Ez",
      absl::FromUnixSeconds(unix_s), zone);
}

}  // namespace accelstat
