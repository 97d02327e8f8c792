#include "proto/base/size.h"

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

}  // namespace

std::optional<uint64_t> ParseByteSize(std::string_view text, uint64_t bare_unit_bytes) {
  std::string lower = Lower(Trim(text));
  std::erase(lower, '_');
  const std::string digits = lower.substr(0, lower.find_first_not_of("0123456789."));
  const std::string unit(Trim(lower.substr(digits.size())));
  // "1.024" may well mean 1024, so a fraction needs a unit larger than a byte.
  if ((unit.empty() || unit == "b") && digits.find('.') != digits.npos) return std::nullopt;
  const std::optional<double> count = ParseReal(digits);
  const double unit_bytes = unit.empty() ? static_cast<double>(bare_unit_bytes) : BytesInUnit(unit);
  if (!count || unit_bytes == 0 || *count * unit_bytes >= 0x1p64) return std::nullopt;
  return static_cast<uint64_t>(*count * unit_bytes);
}

}  // namespace accelstat
