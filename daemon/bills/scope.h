// Which devices a bill is about, and the time in which their usage may have been missed.
#pragma once

#include <set>

#include "daemon/bills/calendar.h"
#include "daemon/store/device_tables.h"

namespace accelstat {

struct DeviceFacts {
  accel::v1::BilledDevice about;
  std::optional<uint32_t> index;  // If the daemon serves it.
  int64_t since_unix_s = 0;
  std::optional<Period> polled;
  std::optional<GapRow> unread;  // From its last report to now, if it is not being read.
};

// The devices of one host.
struct BillScope {
  // `answering` has the devices that a running daemon serves, by slot, and whether each answers.
  static BillScope Of(const DeviceRecords& records, int64_t now,
                      const std::map<uint32_t, bool>& answering = {});

  bool has_real() const;
  // Keeps the device with that index or id, or else all real ones. Simulated usage is never added
  // to real usage, so all simulated ones are kept only if no real one is known or wanted.
  absl::Status Choose(std::optional<uint32_t> index, std::string_view id, bool wants_real);
  // Adds the devices, those of the gaps that are in the range, and the devices that were polled.
  void Describe(const std::vector<GapRow>& stored, Period range, bool from_start,
                accel::v1::History& out) const;

  std::map<uint32_t, DeviceFacts> devices;  // By slot.
  int64_t now = 0;
  int64_t begun_unix_s = INT64_MAX;  // When the history of the bill's first host began.
  bool simulated_left_out = false;
  std::set<std::pair<uint32_t, Account>> holding;  // Who has each of them now.
};

}  // namespace accelstat
