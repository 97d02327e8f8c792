// The status of a device. The socket and the files have its name, and the mapped page its number.
#pragma once

#include <cstdint>
#include <string_view>

namespace accelstat {

enum class FirmwareStatus : uint8_t { kOk, kSuspended, kUnresponsive, kCrashed, kAbsent };

inline constexpr std::string_view kStatusNames[] = {"ok", "suspended", "unresponsive", "crashed",
                                                    "absent"};

constexpr std::string_view StatusName(FirmwareStatus status) {
  return kStatusNames[static_cast<size_t>(status)];
}

// A sleeping device works too: it wakes for the next job.
constexpr bool IsWorking(std::string_view status) {
  return status == StatusName(FirmwareStatus::kOk) ||
         status == StatusName(FirmwareStatus::kSuspended);
}

// Judges a daemon's devices together. The state remembers one that was taken out for good, so an
// absent one is no fault. But at least one must be there.
class DevicesVerdict {
 public:
  void Add(std::string_view status) {
    if (status == StatusName(FirmwareStatus::kAbsent)) return;
    any_present_ = true;
    all_work_ &= IsWorking(status);
  }
  bool any_present() const { return any_present_; }
  bool well() const { return any_present_ && all_work_; }

 private:
  bool any_present_ = false, all_work_ = true;
};

}  // namespace accelstat
