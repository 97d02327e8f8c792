// Which devices a bill is about, and the time in which their usage may have been missed.
#pragma once

#include <set>

#include "daemon/bills/calendar.h"
#include "daemon/store/history.h"

namespace accelstat {

struct BillScope {
  // The device with that index or id, or else all real ones. Simulated usage is never added to real
  // usage, so all simulated ones are chosen only if no real one is known or looked for.
  static absl::StatusOr<BillScope> Of(DeviceRecords records, std::optional<uint32_t> index,
                                      std::string_view id, bool wants_real, int64_t now);

  // The gaps within a range, and the devices that were polled in it. With `from_start`, the time
  // before each device's history counts too.
  absl::Status ListGaps(History::Parts parts, Period range, bool from_start,
                        accel::v1::History& out) const;

  DeviceRecords devices;
  int64_t now = 0;
  bool simulated_left_out = false;
  // The devices that a running daemon serves, by slot, and whether each of them answers.
  std::map<uint32_t, bool> answering;
  std::set<std::pair<uint32_t, Account>> holding;  // Who has each of them now.
};

}  // namespace accelstat
