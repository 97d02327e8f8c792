#include "proto/base/time.h"

#include <cmath>
#include <limits>

#include "proto/base/text.h"

namespace accelstat {
namespace {

struct TimeUnit {
  std::string_view name;
  uint64_t ns;
};
constexpr TimeUnit kTimeUnits[] = {
    {"ns", 1},
    {"us", 1'000},
    {"µs", 1'000},
    {"ms", 1'000'000},
    {"s", 1'000'000'000},
    {"sec", 1'000'000'000},
    {"m", 60'000'000'000},
    {"min", 60'000'000'000},
    {"h", 3'600'000'000'000},
    {"d", 86'400'000'000'000},
};

}  // namespace

absl::StatusOr<uint64_t> ParseDurationNs(std::string_view text, uint64_t bare_unit_ns) {
  constexpr std::string_view kNumber = "0123456789.";
  const std::string lower = Lower(Trim(text));
  std::string_view rest = lower;
  long double total = 0;
  do {
    const std::string_view digits = rest.substr(0, rest.find_first_not_of(kNumber));
    rest.remove_prefix(digits.size());
    const std::string_view name = rest.substr(0, rest.find_first_of(kNumber));
    rest.remove_prefix(name.size());
    const std::optional<double> count = ParseReal(digits);
    uint64_t unit_ns = digits == lower ? (count == 0.0 ? 1 : bare_unit_ns) : 0;
    for (const TimeUnit& unit : kTimeUnits) {
      if (unit.name == Trim(name)) unit_ns = unit.ns;
    }
    if (!count || unit_ns == 0) {
      return Invalid("{} is not a time; write a number and a unit, such as 250ms, 1.5s or 2h",
                     Quote(text));
    }
    total += static_cast<long double>(*count) * static_cast<long double>(unit_ns);
  } while (!rest.empty());
  if (total > kMaxDurationNs) return Invalid("{} is longer than the limit of 3650d", Quote(text));
  return static_cast<uint64_t>(std::llround(total));
}

std::string FormatDurationNs(double ns) {
  if (ns < 1e3) return fmt::format("{:.0f} ns", ns);
  if (ns < 1e6) return fmt::format("{:.1f} us", ns / 1e3);
  if (ns < 1e9) return fmt::format("{:.2f} ms", ns / 1e6);
  if (ns < 3.6e12) return fmt::format("{:.2f} s", ns / 1e9);
  return fmt::format("{:.2f} h", ns / 3.6e12);
}

absl::StatusOr<double> ParseSpeed(std::string_view text) {
  if (Lower(text) == "max") return std::numeric_limits<double>::infinity();
  const std::optional<double> speed = ParseReal(text);
  if (!speed || *speed < 0 || *speed > 1e6 || (*speed > 0 && *speed < 1e-6)) {
    return Invalid("{} is not a speed; give 0, a factor from 0.000001 to 1000000, or max",
                   Quote(text));
  }
  return *speed;
}

}  // namespace accelstat
