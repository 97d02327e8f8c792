// What a source has to say. Every source produces reports, and nothing else enters the ledger.
#pragma once

#include <bitset>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "driver/report/account.h"
#include "driver/report/baselines.h"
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

  // All that usage buffers can tell of this chip. A real device says for itself.
  static Coverage Of(const Chip& chip) {
    if (chip.real) return {};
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
  uint32_t khz = 0;  // 0 if it is unknown.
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

// An account's part of a report. Its time is also in the charges of its uid, and its energy is not.
struct AccountShare {
  Account account;
  Amount amount;
};

// The charges again, by the engine that did the work.
struct EngineTime {
  std::string name;
  uint64_t time_us = 0;
  uint32_t capacity = 1;
};

// A process that has the device open, or has just closed it. It may be listed more than once.
struct ProcessUse {
  std::shared_ptr<const HostProcess> process;
  uint64_t time_us = 0;
  std::vector<EngineTime> engines;
  std::optional<uint64_t> memory_bytes;
  bool closed = false;
};

// How a figure is come by. Numbered as in accel.proto.
enum class Basis : uint8_t { kUnknown, kMeasured, kEstimated, kSimulated };

constexpr std::string_view BasisName(Basis basis) {
  constexpr std::string_view kNames[] = {"unknown", "measured", "estimated", "simulated"};
  return kNames[static_cast<size_t>(basis)];
}

struct Bases {
  Basis time{}, energy{}, power{}, temperature{}, memory{};
};
inline constexpr std::pair<std::string_view, Basis Bases::*> kFigures[] = {
    {"time", &Bases::time},
    {"energy", &Bases::energy},
    {"power", &Bases::power},
    {"temperature", &Bases::temperature},
    {"memory", &Bases::memory}};

struct RegionUse {
  std::string name;
  uint64_t used_bytes = 0;
  std::optional<uint64_t> total_bytes;
};

// How the device was at the time of a report. It is shown, but not added up or stored.
struct Condition {
  uint64_t simulated_ns = 0;
  uint64_t lag_ns = 0;         // How far simulated time is behind its pace.
  uint32_t frequency_khz = 0;  // 0 if it is unknown.
  bool suspended = false;
  bool time_held = false;
  bool absent = false;  // It has been unplugged, or its driver has lost it.
  Bases bases;
  std::optional<int32_t> temperature_mc;
  std::optional<uint64_t> power_uw;
  std::vector<RegionUse> memory;
  std::vector<std::string> notes;  // What is unknown, why, and how to get it.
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

  // A source gives shares of time, for charges that belong to a job. The device adds the shares of
  // energy, from `meter`.
  std::vector<AccountShare> shares;
  std::optional<MeterSpan> meter;
  std::vector<EngineTime> engines;
  std::vector<ProcessUse> processes;  // All that there are. They are never stored.
  BaselineChanges baselines;

  // If it was decoded from usage buffers: their highest version, and the buffers, bad ones too.
  // They are only for recordings and the journal, which keep exactly what a device sent.
  uint32_t metrics_version = 0;
  std::vector<std::vector<uint8_t>> buffers;

  // Appends a charge that may belong to a job.
  void ChargeTo(const Account& account, uint64_t time_us) {
    if (time_us == 0) return;
    charges.push_back({account.uid, 0, time_us});
    if (!account.job.empty()) shares.push_back({account, {time_us}});
  }

  // Removes the usage but keeps its storage, for a caller that decodes many reports in a row.
  void ClearUsage() {
    charges.clear();
    readings.clear();
    stacks.clear();
    announcements.clear();
    rejections.clear();
    shares.clear();
    engines.clear();
    metrics_version = 0;
    buffers.clear();
  }
};

}  // namespace accelstat
