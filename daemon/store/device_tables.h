// The rows that a restart goes on from: each device's record, totals and journal.
#pragma once

#include <map>

#include "daemon/store/bookings.h"
#include "daemon/store/host_table.h"
#include "daemon/store/label_table.h"
#include "daemon/store/totals.h"

namespace accelstat {

using DeviceRecords = std::map<uint32_t, accel::state::Device>;  // By slot; see slots.h.

// What one transaction writes.
struct Batch {
  // Otherwise it is only kept in memory, until a later batch is written to the file.
  bool durable = false;
  // It has the record and the totals of every device, so a new file can begin with it.
  bool complete = false;

  std::optional<HostNames> host;
  std::vector<DeviceStart> starts;
  Bookings bookings;
  std::vector<LabelChange> labels;
  DeviceRecords records;
  std::map<uint32_t, Totals> checkpoints;                 // They replace each device's journal.
  std::vector<std::pair<uint32_t, std::string>> journal;  // Change messages that follow those.
};

// Within a transaction.
absl::Status WriteBatch(Sql& sql, const Batch& batch);

struct StoredDevice {
  accel::state::Device record;
  std::optional<Totals> totals;  // With the journal applied. Absent if they were lost to damage.
  std::vector<Usage> history;    // Only then: each account's sum, to make new totals from.
  size_t totals_bytes = 0, journal_bytes = 0;
};
using StoredDevices = std::map<uint32_t, StoredDevice>;

absl::StatusOr<DeviceRecords> ReadRecords(Sql& sql);
absl::StatusOr<StoredDevices> ReadDevices(Sql& sql, const SeriesLimits& limits);

// Of the device that has come furthest, or 0.
int64_t CoveredUntilUs(const DeviceRecords& records);

// A row of `devices`, `totals`, `journal` or `labels` begins with a number, a message and their
// checksum.
bool IsIntactMessage(const SqlRow& row);

}  // namespace accelstat
