#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "proto/base/status.h"

namespace accelstat {

using Clock = std::chrono::steady_clock;

// Ten years, so that many durations can be added within 64 bits of nanoseconds.
inline constexpr uint64_t kMaxDurationNs = uint64_t{3650} * 86'400 * 1'000'000'000;

// "250ms", "1.5s", "1h30m" (ns, us, ms, s, m, h, d). A bare number counts `bare_unit_ns`; where
// that is 0, only "0" may go without a unit.
absl::StatusOr<uint64_t> ParseDurationNs(std::string_view text, uint64_t bare_unit_ns = 0);

// Three or four significant digits and a unit, for people: "1.25 ms".
std::string FormatDurationNs(double ns);

// "max" is infinity.
absl::StatusOr<double> ParseSpeed(std::string_view text);

inline constexpr int64_t kUsPerSecond = 1'000'000;

// Microseconds since 1970, by the wall clock.
inline int64_t UnixUs() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}

template <typename Rep, typename Period>
uint64_t ToNs(std::chrono::duration<Rep, Period> duration) {
  return static_cast<uint64_t>(std::chrono::nanoseconds(duration).count());
}

}  // namespace accelstat
