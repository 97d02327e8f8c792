#include "proto/base/size.h"

#include <cmath>
#include <map>
#include <string>

#include "proto/base/text.h"

namespace accelstat {
namespace {

// 0 if `unit` is not one.
double BytesInUnit(const std::string& unit) {
  double bytes = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    bytes *= 1024;
    if (unit == prefix || unit == prefix + "b" || unit == prefix + "ib") return bytes;
  }
  return unit == "b" ? 1 : 0;
}

std::pair<std::string, std::string> DigitsAndUnit(std::string_view text) {
  std::string lower = Lower(Trim(text));
  std::erase(lower, '_');
  const std::string digits = lower.substr(0, lower.find_first_not_of("0123456789."));
  return {digits, std::string(Trim(lower.substr(digits.size())))};
}

}  // namespace

std::optional<uint64_t> ParseByteSize(std::string_view text, uint64_t bare_unit_bytes) {
  const auto [digits, unit] = DigitsAndUnit(text);
  // "1.024" may well mean 1024, so a fraction needs a unit larger than a byte.
  if ((unit.empty() || unit == "b") && digits.find('.') != digits.npos) return std::nullopt;
  const std::optional<double> count = ParseReal(digits);
  const double unit_bytes = unit.empty() ? static_cast<double>(bare_unit_bytes) : BytesInUnit(unit);
  if (!count || unit_bytes == 0 || *count * unit_bytes >= 0x1p64) return std::nullopt;
  return static_cast<uint64_t>(*count * unit_bytes);
}

absl::StatusOr<uint64_t> ParseBytesWithin(std::string_view text, uint64_t least, uint64_t most) {
  const std::optional<uint64_t> bytes = ParseByteSize(text);
  if (bytes && *bytes >= least && *bytes <= most) return *bytes;
  return Invalid("{} is not a size from {} to {} bytes, such as 4096 or 8 MB", Quote(text), least,
                 most);
}

std::optional<uint32_t> ParseKhz(std::string_view text) {
  const auto [digits, unit] = DigitsAndUnit(text);
  if (unit.empty() && digits.find('.') != digits.npos) return std::nullopt;
  const std::map<std::string, double> units = {
      {"", 1}, {"hz", 1e-3}, {"khz", 1}, {"mhz", 1e3}, {"ghz", 1e6}};
  const double khz = units.contains(unit) ? ParseReal(digits).value_or(0) * units.at(unit) : 0;
  if (khz < kLeastKhz || khz > kMostKhz) return std::nullopt;
  return static_cast<uint32_t>(std::lround(khz));
}

}  // namespace accelstat
