// What a source has to say. Every source produces reports, and nothing else enters the ledger.
#pragma once

#include <bitset>
#include <cstdint>
#include <string_view>
#include <vector>

#include "proto/chips/chip.h"
#include "proto/metrics/metrics.h"

namespace accelstat {

// Why something was not counted. The first four reject a whole buffer, in the order of
// BufferFault. The others skip one record.
enum class Rejection : uint8_t {
  kShortHeader,
  kBadHeaderSize,
  kBadRecordSize,
  kRecordsDoNotFit,
  kUnknownType,
  kUnknownId,
  kUnknownCluster,
  kBadUtilization,
  kOverflow,
  kTooManyFrequencies,
};
inline constexpr std::string_view kRejectionNames[] = {
    "buffer_short_header",        "buffer_bad_header_size", "buffer_bad_record_size",
    "buffer_bad_count",           "record_unknown_type",    "record_unknown_id",
    "record_unknown_cluster",     "record_bad_utilization", "record_overflow",
    "record_too_many_frequencies"};
inline constexpr size_t kRejectionCount = std::size(kRejectionNames);

// What a source measures besides time per uid. The rest is absent from every face, and not 0.
struct Coverage {
  std::bitset<kMetricCount> metrics;
  bool thread_stacks = false;

  // All that usage buffers can tell of this chip.
  static Coverage Of(const Chip& chip) {
    Coverage all{.thread_stacks = true};
    for (size_t row = 0; row < kMetricCount; ++row) {
      all.metrics[row] = kMetrics[row].ExistsOn(chip.clusters);
    }
    return all;
  }

  static Coverage Only(std::initializer_list<MetricRow> rows) {
    Coverage some;
    for (const MetricRow row : rows) some.metrics.set(row.index);
    return some;
  }

  bool operator==(const Coverage&) const = default;
};

// A report's place among those of its source, which lets it count once across restarts. A source
// that never sends a report twice may leave it at 0.
struct Position {
  uint64_t boot_id = 0;
  uint64_t number = 0;
  // Of a stored position: later reports may have come, which changed nothing and are not stored.
  bool idle = false;
};

// Time that a uid has used at one frequency.
struct Charge {
  int32_t uid = 0;
  uint32_t khz = 0;
  uint64_t time_us = 0;
  uint8_t cluster = 0;
};

// A counter's growth, a watermark's level, or a utilization in percent.
struct Reading {
  MetricRow metric;
  uint64_t value = 0;
  uint8_t cluster = 0;
};

// The deepest that a firmware thread's stack has been. `thread` is an index of kThreadNames.
struct StackDepth {
  uint32_t thread = 0;
  uint32_t bytes = 0;
};

// The device lists a frequency. That decides the column of each later charge, so the order matters.
struct Announcement {
  uint32_t khz = 0;
  size_t charges_before = 0;
};

struct Sensors {
  int32_t temperature_mc = 0;
  uint64_t power_uw = 0;
  uint64_t energy_uj = 0;  // In a report: since the boot that its position names.
};

// How the device was at the time of a report. It is shown, but not added up or stored.
struct Condition {
  uint64_t simulated_ns = 0;
  uint64_t lag_ns = 0;         // How far simulated time is behind its pace.
  uint32_t frequency_khz = 0;  // 0 if it is unknown.
  bool suspended = false;
  bool time_held = false;
  Sensors sensors;  // If DeviceInfo says that it has them.
};

// The usage since the previous report.
struct Report {
  Position position;
  bool follows_gap = false;   // Usage before it went to another driver, or nowhere.
  bool more_follows = false;  // It is one part of a very long report.
  Condition condition;

  std::vector<Charge> charges;
  std::vector<Reading> readings;
  std::vector<StackDepth> stacks;
  std::vector<Announcement> announcements;
  std::vector<Rejection> rejections;  // What could not be decoded.

  // If it was decoded from usage buffers: their highest version, and the buffers, bad ones too.
  // They are only for recordings and the journal, which keep exactly what a device sent.
  uint32_t metrics_version = 0;
  std::vector<std::vector<uint8_t>> buffers;

  // Removes the usage but keeps its storage, for a caller that decodes many reports in a row.
  void ClearUsage() {
    charges.clear();
    readings.clear();
    stacks.clear();
    announcements.clear();
    rejections.clear();
    metrics_version = 0;
    buffers.clear();
  }
};

}  // namespace accelstat
