// What a source has to say. Every source produces reports, and nothing else enters the ledger.
#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "accel/v1/state.pb.h"
#include "driver/report/hold.h"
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

// What an Edge TPU tells in its usage buffers, or in the files that its driver makes of them.
struct FirmwareMetrics {
  std::vector<Charge> charges;
  std::vector<Reading> readings;
  std::vector<StackDepth> stacks;
  std::vector<Announcement> announcements;
  std::vector<Rejection> rejections;  // What could not be decoded.

  // If it was decoded from usage buffers: their highest version, and the buffers, bad ones too.
  // They are only for recordings and the journal, which keep exactly what a device sent.
  uint32_t version = 0;
  std::vector<std::vector<uint8_t>> buffers;

  // Empties it but keeps its storage, for a caller that decodes many buffers in a row.
  void Clear();
};

// The busy time again, by the engine that did the work.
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
  bool left_work = false;      // It is closed, but its work still runs.
  uint64_t idle_since_ns = 0;  // When it last worked. A source that does not know leaves it 0.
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
  bool failed = false;  // It is absent through a fault, so the report covers no time.
  bool polled = false;  // The end of a client, or all of a short one, may have been missed.
  std::string pci_address;
  std::optional<uint32_t> nvml_index;
  std::optional<uint32_t> node_number;  // The N of /dev/nvidiaN.
  Bases bases;
  std::optional<int32_t> temperature_mc;
  std::optional<uint64_t> power_uw;
  std::vector<RegionUse> memory;
  std::vector<std::string> notes;  // What is unknown, why, and how to get it.
};

// In microseconds since 1970.
struct Interval {
  int64_t start_us = 0, end_us = 0;
};

// Why usage may be missing. Bills show these words, and the state stores them.
namespace gap {
inline constexpr char kBeforeHistory[] = "before-history";  // Accounting had not begun.
inline constexpr char kDown[] = "down";                     // No daemon was reading the device.
inline constexpr char kStalled[] = "stalled";  // The daemon or the device's driver stood still.
inline constexpr char kReset[] = "reset";      // Firmware ended before it had reported everything.
inline constexpr char kSkipped[] = "skipped";  // Reports went to another driver, or were lost.
inline constexpr char kCleared[] = "cleared";  // Someone cleared the device's own counters.
inline constexpr char kOverflow[] = "overflow";  // The kernel had no room for some events.
inline constexpr char kRestored[] = "restored";  // A fleet already had part of that time.
inline constexpr char kCloned[] = "cloned";    // Two hosts had one id, and only one of them counts.
inline constexpr char kDamaged[] = "damaged";  // That part of the state could not be read.
}  // namespace gap

struct Gap {
  std::string cause;
  bool is_incident = true;  // Reports were lost, and not merely never made, so gap_count rises.
  Interval time;            // The Device fills it in: from the report before to this one.
};

// How much of the work that drew some energy is known by its busy time.
enum class Evidence : uint8_t { kAll, kSome, kNothing };

// The energy that a device has used in a span of time.
struct MeterSpan {
  uint64_t energy_uj = 0;
  uint64_t span_ns = 0;
  Evidence seen = Evidence::kAll;
  uint64_t most_uw =
      0;  // What a real device can draw. 0 for a simulated one, which needs no check.
  std::optional<uint64_t> idle_uw;

  uint64_t span_us() const { return std::max<uint64_t>(span_ns / 1000, 1); }
  uint64_t mean_uw() const;
};

using SourceState = accel::state::Source;

// The usage since the previous report.
struct Report {
  Position position;
  // When the usage happened. If the source leaves it out, that is from the previous report to now.
  Interval covers;
  std::optional<Gap> gap;
  bool more_follows = false;  // It is one part of a very long report.
  Condition condition;

  // An account may be listed more than once. The Device adds the energy, from `meter`, and the time
  // held and the memory, from `holds`.
  std::vector<Usage> usage;
  // A source that has these lists only the usage of jobs, and AddJoblessTime completes the list.
  std::optional<FirmwareMetrics> firmware;
  std::optional<MeterSpan> meter;
  std::optional<std::vector<Hold>> holds;  // Nothing from a replay, whose usage is complete.
  bool tells_held = false;                 // Its usage has the time held.
  // From the first to the last moment of each holder, where both are known. A report after a
  // restart may cover days, and a job's usage belongs only to its own part of them.
  std::map<Account, Interval> stays;
  std::set<Account> steady;  // Those whose busy time is spread evenly over their stay.
  // Of a source that cuts simulated time into reports itself: the length of this one, and how much
  // of the step is still to come.
  struct Step {
    uint64_t span_ns = 0, ahead_ns = 0;
  };
  std::optional<Step> step;
  std::vector<EngineTime> engines;
  std::vector<ProcessUse> processes;  // All that there are. They are never stored.
  // The source's counters after this report, if they have moved. It is saved with the usage.
  std::optional<SourceState> state;
  std::optional<accel::state::Stated> stated;  // If a client has stated or ended a use.

  void ChargeTo(const Account& account, uint64_t time_us) {
    if (time_us > 0) usage.push_back({account, {time_us}});
  }
  void AddHold(Hold hold) { (holds ? *holds : holds.emplace()).push_back(std::move(hold)); }
  FirmwareMetrics& EnsureFirmware() { return firmware ? *firmware : firmware.emplace(); }

  // Firmware counts time per uid, and knows no jobs. This lists what the jobs in `usage` leave of
  // each uid's time, on a chip with that many clusters. No job keeps more than its uid was charged.
  void AddJoblessTime(uint32_t clusters);
};

}  // namespace accelstat
