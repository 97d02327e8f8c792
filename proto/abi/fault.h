// The faults that simulated firmware makes on demand. Their numbers cross the link.
#pragma once

#include <cstdint>
#include <string_view>

#include "proto/base/status.h"
#include "proto/base/text.h"

namespace accelstat {

enum class Fault : uint8_t {
  kHang,
  kCrash,
  kReboot,
  kSlow,
  kLate,
  kLockup,
  kBadSize,
  kBadCount,
  kUnknownRecords,
  kImpossibleValues,
  kTorn,
};

inline constexpr std::string_view kFaultNames[] = {"hang",
                                                   "crash",
                                                   "reboot",
                                                   "slow",
                                                   "late",
                                                   "lockup",
                                                   "bad-size",
                                                   "bad-count",
                                                   "unknown-records",
                                                   "impossible-values",
                                                   "torn"};

constexpr bool TakesTime(Fault fault) {
  return fault == Fault::kHang || fault == Fault::kSlow || fault == Fault::kLate;
}
constexpr bool IsBufferFault(Fault fault) { return fault >= Fault::kBadSize; }

// A virtual GPU's faults last until they are ended.
enum class GpuFault : uint8_t { kOffBus, kXid, kHang, kReload, kUnplug };
inline constexpr std::string_view kGpuFaultNames[] = {"off-bus", "xid", "hang", "reload", "unplug"};

// Its place among the names.
inline absl::StatusOr<size_t> FindFault(std::string_view text,
                                        const std::vector<std::string_view>& names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (BuiltinKey(Trim(text)) == BuiltinKey(names[i])) return i;
  }
  return Invalid("unknown fault {}; {}", Quote(text), Suggest(text, names));
}

inline absl::StatusOr<Fault> ParseFault(std::string_view text) {
  ACCEL_ASSIGN(const size_t place,
               FindFault(text, {std::begin(kFaultNames), std::end(kFaultNames)}));
  return static_cast<Fault>(place);
}

// The proper name of a fault of either kind.
inline absl::StatusOr<std::string> AnyFaultName(std::string_view text) {
  std::vector<std::string_view> names(std::begin(kFaultNames), std::end(kFaultNames));
  for (const std::string_view name : kGpuFaultNames) {
    if (!ParseFault(name).ok()) names.push_back(name);
  }
  ACCEL_ASSIGN(const size_t place, FindFault(text, names));
  return std::string(names[place]);
}

}  // namespace accelstat
