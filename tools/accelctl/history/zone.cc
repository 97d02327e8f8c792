#include "tools/accelctl/history/zone.h"

#include <filesystem>

#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr size_t kMaxZoneNameBytes = 128;

std::optional<Zone> FixedZone(const std::string& text) {
  absl::Time midnight;
  if (!absl::ParseTime("%Ez", text, &midnight, nullptr)) return std::nullopt;
  const absl::TimeZone rules =
      absl::FixedTimeZone(-static_cast<int>(absl::ToUnixSeconds(midnight)));
  return Zone{absl::FormatTime("%Ez", midnight, rules), rules};
}

std::vector<std::string> InstalledZones() {
  const char* given = std::getenv("TZDIR");
  const std::filesystem::path root =
      given != nullptr && *given != '\0' ? given : "/usr/share/zoneinfo";
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator next(root, error), end; !error && next != end;
       next.increment(error)) {
    const std::string name = next->path().lexically_relative(root);
    // The folders in lower case hold the same zones again.
    if (std::isupper(static_cast<uint8_t>(name[0])) != 0) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace

absl::StatusOr<Zone> ParseZone(const std::string& text) {
  const std::string name(Trim(text)), lower = Lower(name);
  if (lower == "utc" || lower == "z") return Zone();
  if (lower == "local") return Zone{"local time", absl::LocalTimeZone()};
  // "UTC+2" is not taken: POSIX means west of Greenwich by it, and most people east.
  if (name.find_first_of("+-") == 0) {
    if (std::optional<Zone> zone = FixedZone(name)) return *zone;
  }
  const std::vector<std::string> installed = InstalledZones();
  std::string advice = installed.empty() ? "none is installed; install tzdata, or give"
                                         : "give a name such as Europe/Berlin, local, or";
  for (const std::string& known : installed) {
    if (name.empty() || name.size() > kMaxZoneNameBytes) break;
    Zone zone{known};
    if (Lower(known) == lower && absl::LoadTimeZone(known, &zone.rules)) return zone;
    if (BuiltinKey(known).ends_with("/" + BuiltinKey(name))) {
      return Invalid("{} is not a time zone; did you mean {}?", Quote(text), Quote(known));
    }
  }
  return Invalid("{} is not a time zone; {} an offset such as +05:45", Quote(text), advice);
}

// Abseil lists a zone's changes for some centuries only, so they are looked for day by day.
void AddOffsets(const Zone& zone, int64_t from_unix_s, int64_t to_unix_s,
                accel::v1::HistoryRequest& request) {
  constexpr int64_t kStepSeconds = 86'400;
  const auto offset_at = [&zone](int64_t unix_s) {
    return zone.rules.At(absl::FromUnixSeconds(unix_s)).offset;
  };
  for (int64_t moment = from_unix_s; moment < to_unix_s;) {
    const int offset = offset_at(moment);
    accel::v1::ZoneOffset& entry = *request.add_zone();
    entry.set_from_unix_s(moment);
    entry.set_seconds(offset);
    for (int64_t step = kStepSeconds; step > 0; step /= 2) {
      while (moment < to_unix_s && offset_at(moment + step) == offset) moment += step;
    }
    ++moment;
  }
}

}  // namespace accelstat
