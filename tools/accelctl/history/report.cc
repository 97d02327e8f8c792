#include <fmt/ranges.h>

#include "proto/base/cli/moment.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/history/report_text.h"
#include "tools/accelctl/history/saved_history.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRequest;

constexpr int64_t kYearSeconds = int64_t{365} * 86'400;
constexpr int kGapsWarnedOf = 8;

struct ReportArguments {
  std::string since_text, until_text, job, state;
  std::optional<int32_t> uid;
  ReportStyle style;
  bool idle = false, csv = false;
};

absl::StatusOr<HistoryRequest::Period> ParseReportPeriod(const std::string& text) {
  const std::string name = Lower(Trim(text));
  if (name == "minute") return HistoryRequest::MINUTE;
  if (name == "hour") return HistoryRequest::HOUR;
  if (name == "day") return HistoryRequest::DAY;
  if (name == "month") return HistoryRequest::MONTH;
  return Invalid("{} is not a period; {}", Quote(text),
                 Suggest(name, {"minute", "hour", "day", "month"}));
}

absl::StatusOr<std::string> ParseJobName(const std::string& text) {
  if (!Trim(text).empty()) return std::string(Trim(text));
  return Invalid("give a job's name or id; 'report --per job' lists them");
}

absl::StatusOr<Zone> ParseZoneOrLocal(const std::string& text) {
  return Lower(Trim(text)) == "local" ? LocalZone() : ParseZone(text);
}

absl::StatusOr<bool> ParsePerJob(const std::string& text) {
  const std::string name = Lower(Trim(text));
  if (name == "uid" || name == "user" || name == "job") return name == "job";
  return Invalid("rows cannot be per {}; {}", Quote(text), Suggest(name, {"uid", "job"}));
}

// "2h" and "now" are counted from `now`.
absl::StatusOr<HistoryRequest> RequestOf(const ReportArguments& arguments, int64_t now) {
  const absl::TimeZone zone = arguments.style.zone.rules;
  HistoryRequest request;
  if (!arguments.since_text.empty()) {
    ACCEL_ASSIGN(const int64_t since, ParseMoment(arguments.since_text, now, zone));
    request.set_since_unix_s(since);
  }
  if (!arguments.until_text.empty()) {
    ACCEL_ASSIGN(const int64_t until, ParseMoment(arguments.until_text, now, zone));
    request.set_until_unix_s(until);
    if (request.since_unix_s() >= until) {
      return Invalid("--since ({}) must be before --until ({})",
                     FormatMoment(request.since_unix_s(), zone), FormatMoment(until, zone));
    }
  }
  if (arguments.uid) request.set_uid(*arguments.uid);
  if (!arguments.job.empty()) request.set_job(Printable(arguments.job));
  request.set_by(arguments.style.by);
  request.set_per_job(arguments.style.per_job);
  request.set_with_idle(arguments.idle);
  request.set_tz(arguments.style.zone.name);
  return request;
}

void WarnOfHistory(const HistoryRequest& request, const accel::v1::History& history,
                   absl::TimeZone zone) {
  const auto warn_if_moved = [zone](const char* option, int64_t asked, int64_t used) {
    if (asked == used) return;
    Warn(fmt::format("{} moved from {} to {}, since the usage around it is stored as one sum",
                     option, FormatMoment(asked, zone), FormatMoment(used, zone)));
  };
  if (request.has_since_unix_s()) {
    warn_if_moved("--since", request.since_unix_s(), history.since_unix_s());
  } else if (history.since_unix_s() < kYearSeconds) {
    Warn("usage without a date, such as a replay's starting totals, is listed under 1970");
  }
  if (request.has_until_unix_s()) {
    warn_if_moved("--until", request.until_unix_s(), history.until_unix_s());
  }
  if (history.coarse_rows() > 0) {
    Warn(
        fmt::format("{} of the rows are not of a period that was asked for: older usage is stored "
                    "in longer sums, which cannot be split",
                    history.coarse_rows()));
  }
  for (const accel::v1::Recovery& recovery : history.recoveries())
    Warn(RecoveryText(recovery, zone));
  for (int i = 0; i < std::min(history.gaps_size(), kGapsWarnedOf); ++i) {
    Warn(GapText(history.gaps(i), zone));
  }
  if (history.gaps_size() > kGapsWarnedOf) {
    Warn(fmt::format("and {} more gaps; --json lists them all",
                     history.gaps_size() - kGapsWarnedOf));
  }
  if (!history.polled().empty()) {
    Warn(fmt::format(
        "short clients may be missing: the clients of {} were polled; 'accelctl status' says why",
        Printable(fmt::format("{}", fmt::join(history.polled(), ", ")))));
  }
  if (history.simulated_left_out()) {
    Warn("simulated usage is left out of a bill for real devices; --device simulated shows it");
  }
}

OnHistoryPage PagePrinter(const ReportArguments& arguments, const HistoryRequest& request) {
  return [printer = std::shared_ptr(ReportPrinter::Of(arguments.style)), &arguments, &request,
          first = true](const accel::v1::History& page, bool last) mutable {
    if (std::exchange(first, false)) printer->Begin(page);
    for (const accel::v1::HistoryRow& row : page.rows()) printer->Add(row);
    if (!last) return;
    printer->End(page);
    std::fflush(stdout);  // The warnings go below the table, where they are seen.
    WarnOfHistory(request, page, arguments.style.zone.rules);
  };
}

absl::StatusOr<int> ReportFromState(const ReportArguments& arguments, const Globals& globals) {
  if (!globals.socket.empty()) return WrongUsage("give --socket or --state, not both");
  absl::StatusOr<HistoryRequest> request = RequestOf(arguments, std::time(nullptr));
  if (!request.ok()) return WrongUsage(Message(request.status()));
  request->set_device_id(globals.device_name);
  ACCEL_TRY(QuerySavedHistory(arguments.state, globals.device, *request,
                              PagePrinter(arguments, *request)));
  return 0;
}

absl::StatusOr<int> ReportFromDaemon(const ReportArguments& arguments, const Globals& given) {
  Globals globals = given;
  // The daemon may keep a clock of its own. Wrong usage is told even if there is no daemon.
  absl::StatusOr<Client> client = globals.Connect();
  const absl::StatusOr<accel::v1::DeviceList> list =
      client.ok() ? client->Devices() : client.status();
  const bool own_clock = list.ok() && list->has_clock_unix_s();
  const absl::StatusOr<HistoryRequest> history =
      RequestOf(arguments, own_clock ? list->clock_unix_s() : std::time(nullptr));
  if (!history.ok()) return WrongUsage(Message(history.status()));
  ACCEL_TRY(list.status());
  // A name that no served device has may be that of one in the state.
  const absl::Status found =
      globals.device_name.empty() ? absl::OkStatus() : globals.FindDevice(*list);
  if (!absl::IsNotFound(found)) ACCEL_TRY(found);
  accel::v1::Request request;
  request.set_device(globals.device_or_first());
  *request.mutable_history() = *history;
  request.mutable_history()->set_all_devices(!globals.device);
  if (!globals.device) request.mutable_history()->set_device_id(globals.device_name);

  for (const accel::v1::Device& device : list->devices()) {
    if (globals.device.value_or(device.index()) != device.index()) continue;
    WarnIfStale(device);
    if (LacksTime(device) && device.health().status() == "ok") {
      Warn(fmt::format("accel{} gives no time; 'accelctl status' says why", device.index()));
    }
  }
  if (!list->store_problem().empty()) Warn(Printable(list->store_problem()));
  const OnHistoryPage print = PagePrinter(arguments, *history);
  ACCEL_TRY(client->Stream(request, [&print](const accel::v1::Response& page) {
    print(page.history(), !page.more());
    return absl::OkStatus();
  }));
  return 0;
}

}  // namespace

Run DeclareReport(Options& options) {
  const auto arguments = std::make_shared<ReportArguments>();
  const auto moment = [](const std::string& text) -> absl::StatusOr<std::string> {
    ACCEL_TRY(ParseMoment(text, 0).status());
    return text;
  };
  options.Parsed("--since", "WHEN", arguments->since_text, moment,
                 "A time ago (2h) or a date (2025-03, 2025-03-01, 2025-03-01T14:30+01:00)");
  options.Parsed("--until", "WHEN", arguments->until_text, moment, "The same; not included");
  options.Parsed("--tz", "ZONE", arguments->style.zone, ParseZoneOrLocal,
                 "The zone of dates and periods: Europe/Berlin, +05:45 or local. Default: UTC");
  options.Parsed("--by", "minute|hour|day|month", arguments->style.by, ParseReportPeriod,
                 "A row for each such period");
  options.Parsed("--per", "uid|job", arguments->style.per_job, ParsePerJob,
                 "A row for each uid, or for each job of each uid. Default: uid");
  options.Parsed("--uid", "U|NAME", arguments->uid, ParseUid, "Only this user");
  options.Parsed("--job", "NAME", arguments->job, ParseJobName,
                 "Only this job: slurm:4211, 4211, or a short id as top shows it");
  options.Flag("--idle", arguments->idle,
               "Also rows of idle energy, so that all add up to the meter");
  options.Text("--state", "DIR|FILE", arguments->state,
               "Read a stopped daemon's state, or a backup, in place of asking the daemon");
  options.Flag("--csv", arguments->csv, "Print CSV");
  return [arguments](const Globals& globals) -> absl::StatusOr<int> {
    if (arguments->csv && globals.json) return WrongUsage("give --csv or --json, not both");
    if (arguments->csv) arguments->style.form = ReportStyle::kCsv;
    if (globals.json) arguments->style.form = ReportStyle::kJson;
    return (arguments->state.empty() ? ReportFromDaemon : ReportFromState)(*arguments, globals);
  };
}

}  // namespace accelstat
