#include "proto/base/cli/moment.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/history/report_text.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRequest;

constexpr int64_t kYear1971 = 365 * 86'400;

struct ReportArguments {
  std::string since_text, until_text;
  std::optional<int64_t> since, until;
  std::optional<int32_t> uid;
  HistoryRequest::Period by = HistoryRequest::WHOLE;
  bool csv = false;
};

absl::StatusOr<HistoryRequest::Period> ParseReportPeriod(const std::string& text) {
  const std::string name = Lower(text);
  if (name == "minute") return HistoryRequest::MINUTE;
  if (name == "hour") return HistoryRequest::HOUR;
  if (name == "day") return HistoryRequest::DAY;
  return Invalid("{} is not a period; {}", Quote(text), Suggest(name, {"minute", "hour", "day"}));
}

void WarnOfRange(const ReportArguments& arguments, const accel::v1::History& history) {
  const auto warn_if_moved = [](const char* option, std::optional<int64_t> asked, int64_t used) {
    if (asked.value_or(used) == used) return;
    Warn(fmt::format("{} moved from {} to {}, since the usage around it is stored as one sum",
                     option, FormatMoment(*asked), FormatMoment(used)));
  };
  warn_if_moved("--since", arguments.since, history.since_unix_s());
  warn_if_moved("--until", arguments.until, history.until_unix_s());
  if (!arguments.since && !history.rows().empty() && history.since_unix_s() < kYear1971) {
    Warn("usage without a date, such as a replay's starting totals, is listed under 1970");
  }
}

// "2h" and "now" are counted from `now`.
absl::Status ReadRange(ReportArguments& arguments, int64_t now) {
  if (!arguments.since_text.empty()) {
    ACCEL_ASSIGN(arguments.since, ParseMoment(arguments.since_text, now));
  }
  if (arguments.until_text.empty()) return absl::OkStatus();
  ACCEL_ASSIGN(const int64_t until, ParseMoment(arguments.until_text, now));
  arguments.until = until;
  if (arguments.since.value_or(0) < until) return absl::OkStatus();
  return Invalid("--since ({}) must be before --until ({})",
                 FormatMoment(arguments.since.value_or(0)), FormatMoment(until));
}

absl::StatusOr<int> RunReport(ReportArguments arguments, const Globals& globals) {
  if (arguments.csv && globals.json) return WrongUsage("give --csv or --json, not both");
  // The daemon may keep a clock of its own. Wrong usage is told even if there is no daemon.
  absl::StatusOr<Client> client = globals.Connect();
  const absl::StatusOr<accel::v1::DeviceList> list =
      client.ok() ? client->Devices() : client.status();
  const bool own_clock = list.ok() && list->has_clock_unix_s();
  const absl::Status range =
      ReadRange(arguments, own_clock ? list->clock_unix_s() : std::time(nullptr));
  if (!range.ok()) return WrongUsage(Message(range));
  ACCEL_TRY(list.status());
  accel::v1::Request request;
  request.set_device(globals.device_or_first());
  HistoryRequest& history = *request.mutable_history();
  if (arguments.since) history.set_since_unix_s(*arguments.since);
  if (arguments.until) history.set_until_unix_s(*arguments.until);
  if (arguments.uid) history.set_uid(*arguments.uid);
  history.set_by(arguments.by);
  history.set_all_devices(!globals.device);

  ACCEL_ASSIGN(const accel::v1::Response response, client->Call(request));
  for (const accel::v1::Device& device : list->devices()) {
    if (globals.device.value_or(device.index()) == device.index()) WarnIfStale(device);
  }
  WarnOfRange(arguments, response.history());
  if (!list->store_problem().empty()) Warn(Printable(list->store_problem()));
  fmt::print("{}", globals.json ? ReportJson(response.history())
                   : arguments.csv
                       ? ReportCsv(response.history())
                       : ReportTable(response.history(), arguments.by != HistoryRequest::WHOLE));
  return 0;
}

}  // namespace

Run DeclareReport(Options& options) {
  const auto arguments = std::make_shared<ReportArguments>();
  const auto moment = [](const std::string& text) -> absl::StatusOr<std::string> {
    ACCEL_TRY(ParseMoment(text, 0).status());
    return text;
  };
  options.Parsed(
      "--since", "WHEN", arguments->since_text, moment,
      "A time ago (2h) or a date (2025-03-01, 2025-03-01T14:30+01:00), by default in UTC");
  options.Parsed("--until", "WHEN", arguments->until_text, moment, "The same; not included");
  options.Parsed("--uid", "U|NAME", arguments->uid, ParseUid, "Only this user");
  options.Parsed("--by", "minute|hour|day", arguments->by, ParseReportPeriod,
                 "A row for each such period");
  options.Flag("--csv", arguments->csv, "Print CSV");
  return [arguments](const Globals& globals) { return RunReport(*arguments, globals); };
}

}  // namespace accelstat
