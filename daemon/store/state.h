// What is stored: a checkpoint, and a journal of the changes since.
#pragma once

#include "daemon/store/history.h"
#include "daemon/store/job_series.h"
#include "daemon/store/uid_series.h"
#include "driver/device/hooks.h"

namespace accelstat {

struct StateLimits {
  size_t history_rows = kHistoryRowsOnDisk;
  uint32_t uid_series = kDefaultUidSeries;
  uint32_t job_series = kDefaultJobSeries;
};

struct DeviceState {
  // With the series of its totals.
  static DeviceState Of(Ledger ledger, const StateLimits& limits);

  Ledger ledger;
  Incidents incidents;
  Position position;  // Its boot is 0 after firmware that reported everything before it ended.
  UidSeries series;
  JobSeries job_series;
  accel::v1::SavedDevice about;
};

struct State {
  // Of the devices of the daemon that saved it, by their index.
  std::vector<uint32_t> ServedSlots() const;

  int64_t last_entry = 0;                   // The journal up to here is included.
  std::map<uint32_t, DeviceState> devices;  // By slot.
  Buckets history;
  std::vector<accel::v1::Recovery> recoveries;
};

struct Entry {
  enum Kind : uint8_t {
    kBuffers = 1,  // These two are version 1's reports.
    kBuffersAfterGap = 2,
    kClear = 3,
    kIncidents = 4,
    kReport = 5,
    kReportAfterGap = 6,
  };

  int64_t id = 0;
  uint32_t slot = 0;
  int64_t unix_s = 0;  // Of a report.
  const Chip* chip = nullptr;
  Kind kind = kReport;
  Position position;
  // A SavedReport, a path, or three counts. An empty report marks a device idle.
  std::string data;
};

std::string PackIncidents(const Incidents& incidents);

// Makes the change again, at a restart.
absl::Status Redo(const Entry& entry, DeviceState& device, History& history);

// What a change does to the stored totals, from the least to the most.
enum class Effect : uint8_t {
  kNone,    // Utilization, which is not stored, or levels that have been reached before.
  kDetail,  // A level, a frequency, a rejection, a baseline, energy, a clear or an incident.
  kUsage,   // Time or a counter.
};

// If the report were added to `totals`.
Effect EffectOf(const Report& report, const Ledger& totals);

}  // namespace accelstat
