// What a device is, as its source describes it.
#pragma once

#include "driver/report/report.h"
#include "proto/base/time.h"

namespace accelstat {

struct SensorSet {
  bool temperature = false, power = false, energy = false;

  bool any() const { return temperature || power || energy; }
};

struct DeviceInfo {
  std::string kind;  // For people to read, as in "1 simulated janeiro device".
  // What a real device is known by in the state. Without one, a device is known by its index.
  std::string id;
  const Chip* chip = &Janeiro();
  Coverage coverage;
  std::string version = "none";
  bool runs_jobs = false;
  bool steps_jobs = false;  // It can advance held time until a job has ended.
  SensorSet sensors;
  // Its reports list processes, by the pids that the daemon's clients have.
  bool tells_processes = false;
  // For a source that is costly to ask: totals younger than this are fresh enough for every reader
  // but those who need exact ones.
  Clock::duration least_interval{};
  // A slow answer is no sign of trouble. The source says by its `state` when it has hung.
  bool may_be_slow = false;
  // It sends each report unasked as soon as there is usage, so nobody need wait for a sample.
  bool always_current = false;
  // What it has not reported when the daemon stops is lost.
  bool ends_with_daemon = false;
  std::string_view advice;  // Added to the error for a call that it cannot serve.
};

struct Incidents {
  uint64_t crashes = 0;
  uint64_t timeouts = 0;
  uint64_t gaps = 0;
};

// How far a device has been accounted for. A restart goes on from there.
struct SavedProgress {
  Position position;
  Incidents incidents;
  std::optional<int64_t> until_us;  // The end of the last report, since 1970.
  SourceState state;
  accel::state::Stated stated;
};

}  // namespace accelstat
