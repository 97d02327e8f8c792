// What is stored: a checkpoint, and a journal of the changes since.
#pragma once

#include "daemon/faces/http/uid_series.h"
#include "daemon/store/history.h"
#include "driver/core/hooks.h"

namespace accelstat {

struct DeviceState {
  Ledger ledger;
  Incidents incidents;
  Position position;  // Its boot is 0 after firmware that reported everything before it ended.
  UidSeries series;
};

struct State {
  int64_t last_entry = 0;  // The journal up to here is included.
  std::map<uint32_t, DeviceState> devices;
  Buckets history;
};

struct Entry {
  enum Kind : uint8_t { kReport = 1, kReportAfterGap = 2, kClear = 3, kIncidents = 4 };

  int64_t id = 0;
  uint32_t device = 0;
  int64_t unix_s = 0;  // Of a report.
  const Chip* chip = nullptr;
  Kind kind = kReport;
  Position position;
  // Buffers, each after its length; a path; or three counts. A report with none marks a device
  // idle.
  std::string data;
};

std::string PackReport(const Report& report);
std::string PackIncidents(const Incidents& incidents);

// Makes the change again, at a restart.
absl::Status Redo(const Entry& entry, DeviceState& device, History& history);

// What a change does to the stored totals, from the least to the most.
enum class Effect : uint8_t {
  kNone,    // Utilization, which is not stored, or levels that have been reached before.
  kDetail,  // A level, a frequency, a rejection, a clear or an incident.
  kUsage,   // Time or a counter.
};

// If the report were added to `totals`.
Effect EffectOf(const Report& report, const Ledger& totals);

}  // namespace accelstat
