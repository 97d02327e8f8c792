#include "driver/sources/hardware/sleep_guard.h"

#include <algorithm>

#include "driver/host/kernel_files.h"

namespace accelstat {

bool IsAsleep(const std::string& folder) {
  // A kernel without runtime power management has no such file.
  const std::string status = ReadKernelText(folder + "/power/runtime_status").value_or("active");
  return status != "active" && status != "unsupported";
}

void SleepGuard::NoteRead(const std::string& folder, bool counters_moved, uint64_t now_ns) {
  using std::chrono::milliseconds;
  const bool may_sleep = !counters_moved && ReadKernelText(folder + "/power/control") == "auto" &&
                         ReadKernelText(folder + "/power/runtime_status") == "active";
  if (!may_sleep) {
    rest_ = {};
    return Rouse();
  }
  // NVIDIA's driver keeps a timer of its own, and does not state it.
  const int64_t delay_ms =
      ReadKernelNumber<int64_t>(folder + "/power/autosuspend_delay_ms").value_or(15'000);
  const milliseconds longest(2 * std::clamp<int64_t>(delay_ms, 1000, 30'000));
  rest_ = std::clamp<Clock::duration>(2 * rest_, milliseconds(500), longest);
  rest_until_ns_ = now_ns + ToNs(rest_);
}

}  // namespace accelstat
