#include "proto/base/cli/moment.h"

#include <absl/time/time.h>

#include <algorithm>

#include "proto/base/text.h"
#include "proto/base/time.h"

namespace accelstat {

absl::StatusOr<int64_t> ParseMoment(std::string_view text, int64_t now) {
  std::string plain = Lower(Trim(text));
  if (plain == "now") return now;
  if (const auto ago = ParseDurationNs(plain); ago.ok()) {
    return std::max<int64_t>(0, now - static_cast<int64_t>(*ago / 1'000'000'000));
  }
  if (plain.size() > 10 && plain[4] == '-' && plain[10] == 't') plain[10] = ' ';
  for (const char* clock : {"", " %H:%M", " %H:%M:%E*S"}) {
    for (const char* zone : {"", " %Ez", " utc"}) {
      absl::Time time;
      if (!absl::ParseTime(fmt::format("%E4Y-%m-%d{}{}", clock, zone), plain, &time, nullptr))
        continue;
      if (time >= absl::UnixEpoch() && time != absl::InfiniteFuture())
        return absl::ToUnixSeconds(time);
    }
  }
  return Invalid(
      "{} is neither a time ago, such as 2h or 7d, nor a date from 1970 on, such as 2025-03-01 or "
      "2025-03-01T14:30+01:00",
      Quote(text));
}

std::string FormatMoment(int64_t unix_s) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixSeconds(unix_s), absl::UTCTimeZone());
}

}  // namespace accelstat
