#include "daemon/bills/zone.h"

#include <filesystem>

#include "proto/base/file.h"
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

std::filesystem::path ZoneFolder() {
  const char* given = std::getenv("TZDIR");
  return given != nullptr && *given != '\0' ? given : "/usr/share/zoneinfo";
}

std::vector<std::string> InstalledZones() {
  const std::filesystem::path root = ZoneFolder();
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

absl::StatusOr<Zone> LocalZone() {
  const char* given = std::getenv("TZ");
  std::string name = given != nullptr ? given : "/etc/localtime";
  if (name.starts_with(':')) name.erase(0, 1);
  if (name.empty() || (given == nullptr && !std::filesystem::exists(name))) return Zone();

  // A file is known by its contents, since it may be a copy and not a link.
  constexpr size_t kMaxZoneBytes = 1 << 20;
  if (const absl::StatusOr<std::string> rules = ReadFile(ZoneFolder() / name, kMaxZoneBytes);
      rules.ok()) {
    for (const std::string& known : InstalledZones()) {
      if (ReadFile(ZoneFolder() / known, kMaxZoneBytes).value_or("") == *rules)
        return ParseZone(known);
    }
  }
  // POSIX's form, such as JST-9, counts hours west of Greenwich.
  const size_t offset = name.find_first_of("+-0123456789", name.find('>') + 1);
  if (offset >= 3 && offset != std::string::npos) {
    const bool east = name[offset] == '-';
    std::string hours = name.substr(offset + (east || name[offset] == '+' ? 1 : 0));
    if (hours.substr(0, hours.find(':')).size() == 1) hours.insert(0, "0");
    if (std::optional<Zone> zone = FixedZone((east ? "+" : "-") + hours)) return *zone;
  }
  if (Lower(name) == "utc") return Zone();
  return Invalid(
      "the local zone, {}, is none of the installed ones; give a name such as Europe/Berlin",
      Quote(name));
}

}  // namespace accelstat
