#include "daemon/bills/row.h"
#include "tools/accelctl/history/invoice_page.h"
#include "tools/accelctl/history/report_text.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRequest;

struct ReportArguments {
  HistoryQuery query;
  HistoryRequest::Period by = HistoryRequest::WHOLE;
  std::set<HistoryRequest::Per> per;
  std::string job, html;
  bool idle = false, csv = false, focus = false;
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

absl::Status AddGroupings(const std::string& text, std::set<HistoryRequest::Per>& per) {
  const std::vector<std::string_view> names = {"uid",    "job",  "group", "account", "namespace",
                                               "device", "host", "payer"};  // As Per counts.
  for (const std::string_view word : Split(text, ',')) {
    const std::string name = Lower(Trim(word));
    const auto found = std::ranges::find(names, name == "user" ? "uid" : name);
    if (found == names.end())
      return Invalid("rows cannot be per {}; {}", Quote(word), Suggest(name, names));
    per.insert(static_cast<HistoryRequest::Per>(found - names.begin()));
  }
  return absl::OkStatus();
}

HistoryRequest RequestOf(const ReportArguments& arguments) {
  HistoryRequest request = arguments.query.request();
  std::set<HistoryRequest::Per> per = arguments.per;
  if (arguments.focus && per.empty()) per = {HistoryRequest::UID, HistoryRequest::DEVICE};
  if (arguments.focus || (!arguments.html.empty() && per.empty()))
    per.insert(HistoryRequest::PAYER);
  for (const HistoryRequest::Per one : per) request.add_per(one);
  if (!arguments.job.empty()) request.set_job(arguments.job);
  // A charge must lie in one billing period.
  request.set_by(arguments.focus && arguments.by == HistoryRequest::WHOLE ? HistoryRequest::MONTH
                                                                          : arguments.by);
  request.set_with_idle(arguments.idle);
  return request;
}

absl::StatusOr<int> RunReport(ReportArguments& arguments, const Globals& globals) {
  HistoryQuery& query = arguments.query;
  const bool html = !arguments.html.empty();
  if (arguments.csv + globals.json + arguments.focus + html > 1)
    return WrongUsage("give one of --csv, --json, --focus and --html");
  if (html && arguments.by != HistoryRequest::WHOLE)
    return WrongUsage("--html is one page for the whole range, and takes no --by");
  ACCEL_TRY(CheckOutputFile("--html", arguments.html, query.inputs()));
  ACCEL_ASSIGN(const std::optional<int> wrong, query.Open(globals));
  if (wrong) return *wrong;
  if (arguments.focus && !query.prices()) return WrongUsage("--focus needs --prices FILE");
  const HistoryRequest request = RequestOf(arguments);
  if (html) {
    ACCEL_TRY(WriteInvoicePage(query, request, arguments.html));
    return 0;
  }
  const auto make = arguments.focus ? FocusPrinter
                    : arguments.csv ? CsvPrinter
                    : globals.json  ? JsonPrinter
                                    : TablePrinter;
  const std::unique_ptr<ReportPrinter> printer = make(query, request);
  accel::v1::HistoryRow total;
  bool begun = false;
  ACCEL_TRY(query.Ask(request, [&](const accel::v1::History& page, bool last) {
    // Not before there is a row, so that a missing price leaves no empty bill behind.
    if ((last || !page.rows().empty()) && !std::exchange(begun, true)) printer->Begin(page);
    for (const accel::v1::HistoryRow& row : page.rows()) {
      printer->Add(row);
      if (row.job() != kIdleJob) AddRow(row, total);
    }
    if (!last) return;
    printer->End(page, total);
    std::fflush(stdout);  // The warnings go below the table, where they are seen.
    for (const std::string& caveat : query.Caveats(page, total)) Warn(caveat);
  }));
  return 0;
}

}  // namespace

Run DeclareReport(Options& options) {
  const auto arguments = std::make_shared<ReportArguments>();
  arguments->query.Declare(options);
  options.Parsed("--by", "minute|hour|day|month", arguments->by, ParseReportPeriod,
                 "A row for each such period");
  options.Each(
      "--per", "KEY,...",
      [&per = arguments->per](const std::string& text) { return AddGroupings(text, per); },
      "A row for each uid, job, group, account, namespace, device, host or payer. Default: uid");
  options.Parsed("--job", "NAME", arguments->job, ParseJobName,
                 "Only this job: slurm:4211, 4211, or a short id as top shows it");
  options.Flag("--idle", arguments->idle,
               "Also rows of idle energy, so that all add up to the meter");
  options.Flag("--csv", arguments->csv, "Print CSV");
  options.Flag("--focus", arguments->focus, "Print CSV in FOCUS 1.2, for FinOps tools");
  options.Text("--html", "FILE", arguments->html, "Write one page to send or print");
  return [arguments](const Globals& globals) { return RunReport(*arguments, globals); };
}

}  // namespace accelstat
