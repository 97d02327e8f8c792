#include <fmt/ranges.h>

#include "driver/report/account.h"
#include "proto/base/file.h"
#include "proto/base/text.h"
#include "proto/base/time.h"
#include "proto/base/uid.h"
#include "proto/metrics/metrics.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/snapshot_text.h"
#include "tools/accelctl/table.h"
#include "tools/accelctl/wrap/child.h"

namespace accelstat {
namespace {

constexpr std::chrono::seconds kLongestLeftWork(60);

struct StatArgs {
  std::string output;
  std::vector<std::string> command;
};

struct Mark {
  accel::v1::Snapshot totals;
  std::optional<uint64_t> command_us;  // If the device tells the time of processes.
  uint64_t peak_memory_bytes = 0;
};

// What a device did between two marks.
struct Activity {
  accel::v1::Device device;
  uint64_t busy_us = 0;
  uint64_t uid_us = 0;
  uint64_t unattributed_us = 0;
  std::optional<uint64_t> command_us;
  std::vector<std::pair<const Metric*, uint64_t>> counters;  // Only those that grew.
  bool stale = false;                                        // At the start or at the end.
  uint64_t gaps = 0;
  uint64_t evicted_uids = 0;
  uint64_t peak_memory_bytes = 0;  // Of the command.

  uint64_t own_us() const { return command_us.value_or(uid_us); }
  // Or it may have been, for all that is known.
  bool used() const {
    return own_us() > 0 || peak_memory_bytes > 0 || unattributed_us > 0 || stale || gaps > 0;
  }
  bool knows_busy() const { return busy_us > 0 || !LacksTime(device); }
  bool knows_own() const { return knows_busy() && (busy_us == 0 || unattributed_us < busy_us); }
};

struct StatSummary {
  std::vector<std::string> command;
  Ending ending;
  uint64_t elapsed_ns = 0;
  int32_t uid = 0;
  std::vector<Activity> devices;
  std::string problem;  // Why devices are missing.

  std::string Text() const;
  JsonValue Json() const;
};

// A uid's total can fall: it starts again from 0 after an eviction.
uint64_t Growth(uint64_t before, uint64_t after) { return after - std::min(before, after); }

uint64_t TimeOf(const accel::v1::Snapshot& snapshot, std::optional<int32_t> uid) {
  uint64_t time_us = 0;
  for (const accel::v1::UidUsage& usage : snapshot.uids()) {
    if (!uid || usage.uid() == *uid) time_us += TotalUs(usage);
  }
  return time_us;
}

double ShareOfBusy(uint64_t time_us, const Activity& activity) {
  return static_cast<double>(time_us) /
         static_cast<double>(std::max<uint64_t>(activity.busy_us, 1));
}

template <typename Value>
std::string StatLine(const Value& value, std::string_view unit, std::string_view label) {
  return fmt::format("{:>18} {:<6} {}\n", value, unit, label);
}

std::string TimeLines(const Activity& activity, int32_t uid) {
  if (!activity.knows_busy()) return "   time is unknown; 'accelctl status' says why\n";
  const auto part = [&activity](uint64_t time_us, const std::string& whose) {
    return StatLine(
        time_us, "us",
        fmt::format("{}: {:.1f}% of the busy time", whose, 100 * ShareOfBusy(time_us, activity)));
  };
  std::string text = StatLine(activity.busy_us, "us", "busy, all uids");
  if (activity.unattributed_us > 0) text += part(activity.unattributed_us, "unattributed");
  if (!activity.knows_own()) return text;
  const std::string name = UserName(uid);
  text += part(activity.uid_us, fmt::format("uid {}{}", ShownUid(uid),
                                            name.empty() ? "" : " (" + Printable(name) + ")"));
  if (activity.command_us) return text + part(*activity.command_us, "this command");
  return text + "   the command's own time is unknown: here there is only time per uid\n";
}

std::string ActivityText(const Activity& activity, int32_t uid) {
  const accel::v1::Device& device = activity.device;
  const bool marked = device.is_hardware_like() && !LacksTime(device);
  std::string text = fmt::format(" accel{} ({}{})\n", device.index(), Printable(device.chip()),
                                 marked ? ", " + BasisText(device.bases().time()) : "");
  text += TimeLines(activity, uid);
  if (activity.peak_memory_bytes > 0)
    text += StatLine(activity.peak_memory_bytes, "bytes", "peak memory of this command");
  for (const auto& [metric, growth] : activity.counters) {
    const Unit unit = metric->unit;
    text += StatLine(growth,
                     unit == Unit::kCycles         ? "cycles"
                     : unit == Unit::kMicroseconds ? "us"
                                                   : "",
                     metric->name);
  }
  if (activity.stale) {
    text += "   stale: the firmware did not answer at the start or the end; figures may be off\n";
  }
  if (activity.gaps > 0) {
    text += fmt::format("   gaps: {}; usage may have been lost, as in a firmware restart\n",
                        activity.gaps);
  }
  if (activity.evicted_uids > 0) {
    text += fmt::format("   evicted uids: {}; your time may be too low\n", activity.evicted_uids);
  }
  return text + "\n";
}

JsonValue ActivityJson(const Activity& activity) {
  JsonValue counters = JsonValue::object();
  for (const auto& [metric, growth] : activity.counters)
    counters[std::string(metric->name)] = growth;
  const bool own = activity.knows_own();
  return {
      {"index", activity.device.index()},
      {"chip", activity.device.chip()},
      {"busy_us", JsonIf(activity.knows_busy(), activity.busy_us)},
      {"own_us", JsonIf(own, activity.own_us())},
      {"own_share", JsonIf(own, ShareOfBusy(activity.own_us(), activity))},
      {"counters", counters},
      {"stale", activity.stale},
      {"gaps", activity.gaps},
      {"evicted_uids", activity.evicted_uids},
      {"own_of", activity.command_us ? "command" : "uid"},
      {"uid_us", JsonIf(own, activity.uid_us)},
      {"unattributed_us", activity.unattributed_us},
      {"peak_memory_bytes", JsonIf(activity.command_us.has_value(), activity.peak_memory_bytes)},
      {"time_basis", BasisText(activity.device.bases().time())}};
}

Activity ActivityBetween(const Mark& start, const Mark& end, int32_t uid) {
  const accel::v1::Snapshot &before = start.totals, &after = end.totals;
  const accel::v1::Health& first = before.device().health();
  const accel::v1::Health& last = after.device().health();
  Activity activity{.device = after.device(),
                    .busy_us = Growth(TimeOf(before, {}), TimeOf(after, {})),
                    .uid_us = Growth(TimeOf(before, uid), TimeOf(after, uid)),
                    .stale = first.stale() || last.stale(),
                    .gaps = Growth(first.gap_count(), last.gap_count()),
                    .evicted_uids = Growth(before.evicted_uids(), after.evicted_uids()),
                    .peak_memory_bytes = end.peak_memory_bytes};
  if (start.command_us && end.command_us) activity.command_us = *end.command_us - *start.command_us;
  if (after.device().is_hardware_like()) {
    activity.unattributed_us = Growth(TimeOf(before, kNobodyUid), TimeOf(after, kNobodyUid));
  }
  for (const Metric& metric : kMetrics) {
    if (metric.kind != MetricKind::kCounter) continue;
    const auto total = [name = std::string(metric.name)](const accel::v1::Snapshot& snapshot) {
      return snapshot.metrics().contains(name) ? snapshot.metrics().at(name) : 0;
    };
    const uint64_t growth = Growth(total(before), total(after));
    if (growth > 0) activity.counters.emplace_back(&metric, growth);
  }
  return activity;
}

std::string StatSummary::Text() const {
  std::string text = fmt::format("\n Device usage during '{}':\n\n",
                                 Printable(fmt::format("{}", fmt::join(command, " "))));
  size_t unused = 0;
  for (const Activity& activity : devices) {
    if (activity.used() || devices.size() == 1) {
      text += ActivityText(activity, uid);
    } else {
      ++unused;
    }
  }
  if (unused > 0) text += fmt::format(" not used: {} of {} devices\n\n", unused, devices.size());
  if (!problem.empty()) text += fmt::format(" not measured: {}\n\n", problem);
  const double seconds = static_cast<double>(elapsed_ns) / 1e9;
  return text + StatLine(fmt::format("{:.6f}", seconds), "s", "elapsed") + "\n";
}

JsonValue StatSummary::Json() const {
  return {{"command", command},      {"exit_status", ending.exit_status},
          {"signal", ending.signal}, {"elapsed_ns", elapsed_ns},
          {"uid", ShownUid(uid)},    {"devices", JsonArray(devices, ActivityJson)},
          {"problem", problem}};
}

// Asks for the processes first, because that call waits for a new sample of the device.
absl::StatusOr<Mark> TakeMark(Client& client, uint32_t device) {
  ACCEL_ASSIGN(accel::v1::ProcessList list, client.Processes(true, device));
  // Work that the command has left running is its own too. Each call waits for a new reading.
  const Clock::time_point deadline = Clock::now() + kLongestLeftWork;
  while (list.followed_work_runs() && Clock::now() < deadline) {
    ACCEL_ASSIGN(list, client.Processes(true, device));
  }
  Mark mark{.peak_memory_bytes = list.followed_peak_memory_bytes()};
  if (list.has_followed_us()) mark.command_us = list.followed_us();
  ACCEL_ASSIGN(mark.totals, client.Snapshot(device));
  return mark;
}

// `client` is the connection that gave `before`. If the daemon has restarted, the call fails, and
// so the totals of two daemons are never compared.
absl::Status AddActivity(Client& client, const std::vector<Mark>& before, StatSummary& summary) {
  for (const Mark& first : before) {
    ACCEL_ASSIGN(const Mark last, TakeMark(client, first.totals.device().index()));
    summary.devices.push_back(ActivityBetween(first, last, summary.uid));
  }
  return absl::OkStatus();
}

absl::StatusOr<int> RunStat(const StatArgs& args, const Globals& globals) {
  ACCEL_ASSIGN(Client client, globals.Connect());
  ACCEL_ASSIGN(const std::vector<uint32_t> devices, globals.DeviceOrAll(client));
  std::vector<Mark> before;
  for (const uint32_t device : devices) {
    ACCEL_ASSIGN(before.emplace_back(), TakeMark(client, device));
  }
  // Create it now, so that a bad path fails before a long run.
  std::optional<FileWriter> output;
  if (!args.output.empty()) {
    ACCEL_ASSIGN(output, FileWriter::Create(args.output));
  }
  ExportSocket(globals.socket);

  StatSummary summary{.command = args.command, .uid = static_cast<int32_t>(geteuid())};
  const Clock::time_point start = Clock::now();
  ACCEL_ASSIGN(summary.ending, RunCommand(args.command, true));
  summary.elapsed_ns = ToNs(Clock::now() - start);
  if (!summary.ending.started) return summary.ending.exit_status;
  summary.problem = Message(AddActivity(client, before, summary));

  const std::string text = globals.json ? JsonText(summary.Json()) + "\n" : summary.Text();
  absl::Status saved;
  if (output) {
    output->Write(text);
    saved = output->Close();
  }
  // Nothing may fail from here on: it would hide the command's status.
  if (!output || !saved.ok()) WriteAll(STDERR_FILENO, text).IgnoreError();
  if (!saved.ok()) {
    WriteAll(STDERR_FILENO, fmt::format("accelctl: {}\n", Message(saved))).IgnoreError();
  }
  const int status = EndLike(summary.ending);
  return status == 0 && !saved.ok() ? kExitFailed : status;
}

}  // namespace

Run DeclareStat(Options& options) {
  const auto args = std::make_shared<StatArgs>();
  options.Text("-o,--output", "FILE", args->output,
               "Where the summary goes; - is standard output. Default: standard error");
  options.Trailing(args->command, "The command to run, and its arguments");
  return [args](const Globals& globals) { return RunStat(*args, globals); };
}

}  // namespace accelstat
