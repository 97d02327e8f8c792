#include "tools/accelctl/history/invoice_page.h"

#include <absl/strings/str_replace.h>

#include "daemon/bills/row.h"
#include "proto/base/cli/moment.h"
#include "proto/base/file.h"
#include "tools/accelctl/history/job_list.h"
#include "tools/accelctl/history/report_text.h"
#include "tools/accelctl/memory/memory_text.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRequest;
using accel::v1::HistoryRow;

constexpr size_t kIdlestJobs = 10;
constexpr int kGapsOnPage = 50;

constexpr std::string_view kPageHead = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1b1f24; background: #fff; max-width: 52em;
       margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere; print-color-adjust: exact }
h1 { font-size: 1.5em; margin: 0 } h2 { font-size: 1.1em; margin: 2em 0 .4em; break-after: avoid }
p { margin: .3em 0; color: #4a525c } .total { font-size: 2.2em; font-weight: 600; color: inherit }
.warning { color: #9a3412; font-weight: 600 }
table { width: 100%; border-collapse: collapse } tr { break-inside: avoid }
th, td { padding: .3em .4em; border-bottom: 1px solid #d8dce1; text-align: left }
th { color: #4a525c; font-weight: 600; overflow-wrap: normal } .sum td { font-weight: 600; border: 0 }
.n { text-align: right; font-variant-numeric: tabular-nums } td.n, .day { white-space: nowrap }
td:not(.n, .bars) { min-width: 4.5em } td:first-child:not(.day) { min-width: 8em }
.bars { width: 50% } .bars div { height: .45em; margin: 1px 0 }
.held { background: #a9bdd6 } .busy { background: #1f4e8c }
p span { display: inline-block; width: .8em; height: .8em }
@media (max-width: 30em) { body { font-size: 12px; margin: 1em auto } .bars { width: 30% } }
@media print { body { margin: 0; font-size: 10pt } }
</style>
)html";

std::string Html(std::string_view text) {
  return absl::StrReplaceAll(Printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

// A narrow page has no room for the digits of what is next to nothing.
std::string Brief(const std::string& figure) {
  return figure.starts_with("0.000") && figure.size() > 5 ? "<0.001" : figure;
}

// The last `figures` columns are numbers. One that is empty throughout is left out.
std::string HtmlTable(const std::vector<Table::Cells>& rows, size_t figures,
                      bool ends_in_sum = false) {
  std::vector<std::string> lines(rows.size() + 1);
  for (size_t column = 0; column < rows[0].size(); ++column) {
    if (std::ranges::all_of(rows, [column](const auto& row) { return row[column].second.empty(); }))
      continue;
    const char* style = column + figures >= rows[0].size() ? R"( class="n")" : "";
    lines[0] += fmt::format("<th{}>{}", style, Html(rows[0][column].first));
    for (size_t i = 0; i < rows.size(); ++i)
      lines[i + 1] += fmt::format("<td{}>{}", style, Html(rows[i][column].second));
  }
  std::string html = "<table><thead><tr>" + lines[0] + "<tbody>\n";
  for (size_t i = 1; i < lines.size(); ++i)
    html += fmt::format("<tr{}>{}\n", ends_in_sum && i == rows.size() ? R"( class="sum")" : "",
                        lines[i]);
  return html + "</table>\n";
}

std::string LinesSection(const HistoryQuery& query, const HistoryRequest& request,
                         std::vector<HistoryRow> lines, const HistoryRow& total) {
  const std::optional<PriceList>& prices = query.prices();
  std::ranges::stable_sort(lines, std::greater(), [](const HistoryRow& row) {
    return std::pair(row.cost(), row.held_share_us());
  });
  lines.push_back(total);
  std::vector<Table::Cells> rows;
  for (const HistoryRow& line : lines) {
    Table::Cells& cells = rows.emplace_back(GroupCells(request, line));
    for (size_t i = 0; &line == &lines.back() && i < cells.size(); ++i)
      cells[i].second = i == 0 ? "Total" : "";
    cells.insert(cells.end(),
                 {{"held hours", line.has_held_us() ? Hours(line.held_share_us()) : ""},
                  {"busy hours", Brief(Hours(line.time_us()))},
                  {"kWh", line.has_energy_uj() ? Brief(Kwh(line.energy_uj())) : ""},
                  {prices ? prices->currency : "", prices ? prices->Money(line.cost()) : ""}});
  }
  return fmt::format("<h2>{} per {}</h2>\n{}", prices ? "Cost" : "Use", rows[0][0].first,
                     HtmlTable(rows, 4, true));
}

std::string DaysSection(const accel::v1::History& history, absl::TimeZone zone) {
  std::map<int64_t, HistoryRow> days;
  uint64_t most_us = 1;
  for (const HistoryRow& row : history.rows()) {
    HistoryRow& day = days[row.start_unix_s()];
    AddRow(row, day);
    most_us = std::max({most_us, day.held_share_us(), day.time_us()});
  }
  std::string html = R"(<h2>Held and busy, by day</h2>
<p><span class="held"></span> held &nbsp; <span class="busy"></span> busy
<table><thead><tr><th>day<th><th class="n">held hours<th class="n">busy hours<tbody>
)";
  const auto width = [most_us](uint64_t time_us) {
    return 100 * static_cast<double>(time_us) / static_cast<double>(most_us);
  };
  for (const auto& [start, day] : days) {
    html += fmt::format(
        R"(<tr><td class="day">{}<td class="bars"><div class="held" style="width:{:.1f}%"></div><div class="busy" style="width:{:.1f}%"></div><td class="n">{}<td class="n">{})"
        "\n",
        absl::FormatTime("%F", absl::FromUnixSeconds(start), zone), width(day.held_share_us()),
        width(day.time_us()), Hours(day.held_share_us()), Hours(day.time_us()));
  }
  return html + "</table>\n";
}

std::string IdlestSection(const JobList& jobs) {
  std::vector<Table::Cells> rows;
  rows.reserve(jobs.rows.size());
  for (const HistoryRow& job : jobs.rows) {
    rows.push_back(
        {{"job", job.job().empty() ? "(none)" : ShortJobOf(job) + " " + job.name()},
         {"user", UserOrUid(job)},
         {"held hours", Hours(job.held_us())},
         {"idle hours", Hours(IdleUs(job).value_or(0))},
         {"peak memory", job.peak_memory_bytes() > 0 ? BinarySize(job.peak_memory_bytes()) : ""}});
  }
  return rows.empty() ? "" : "<h2>The idlest jobs</h2>\n" + HtmlTable(rows, 3);
}

std::string PricesSection(const PriceList& list, absl::TimeZone zone) {
  const auto rate = [](uint64_t millionths) {
    std::string text = Decimal(millionths, 6);
    return millionths == 0 ? ""
                           : text.erase(std::max(text.find_last_not_of('0') + 1, text.size() - 4));
  };
  std::vector<Table::Cells> rows;
  for (const auto& price : list.prices.prices()) {
    rows.push_back(
        {{"devices", price.device().empty() ? "any" : price.device()},
         {"since", price.since_unix_s() > 0 ? FormatMoment(price.since_unix_s(), zone) : ""},
         {"held hour", rate(price.held_hour())},
         {"busy hour", rate(price.busy_hour())},
         {"kWh", rate(price.kwh())}});
  }
  return fmt::format(
      "<h2>Prices in {}</h2>\n{}<p>The first price that matches counts. Costs are exact until they "
      "are shown. The running total is rounded half up, so the lines add up to it. Hours in which "
      "several jobs held a device are divided among them.\n",
      list.currency, HtmlTable(rows, 3));
}

std::string DoubtsSection(std::vector<std::string> notes, const HistoryRow& total,
                          uint64_t unattributed_us) {
  if (TimeBasis(total) == "estimated")
    notes.insert(notes.begin(), "some busy time is estimated from the driver's samples");
  if (total.has_energy_uj())
    notes.insert(notes.begin(),
                 "energy is an estimate: each device's meter is split by busy time, and idle "
                 "energy is charged to nobody");
  if (unattributed_us > 0)
    notes.push_back(
        fmt::format("{} busy hours name no process, so they have no payer, and a job that seems "
                    "idle may have done that work",
                    Hours(unattributed_us)));
  if (notes.empty()) notes.emplace_back("nothing is known to be");
  return "<h2>Estimated or missing</h2>\n<ul>\n" +
         JoinEach(notes, "",
                  [](std::string note) {
                    note[0] = static_cast<char>(std::toupper(note[0]));
                    return "<li>" + Html(note) + ".\n";
                  }) +
         "</ul>\n";
}

}  // namespace

absl::Status WriteInvoicePage(HistoryQuery& query, const HistoryRequest& request,
                              const std::string& path) {
  ACCEL_ASSIGN(const accel::v1::History lines, query.AskWhole(request));
  HistoryRequest other = request;
  other.clear_prices();
  ACCEL_ASSIGN(const JobList idlest,
               JobList::Ask(query, other, JobList::Order::kIdlest, kIdlestJobs));
  other.clear_per();
  other.add_per(HistoryRequest::HOST);
  other.set_by(HistoryRequest::DAY);
  ACCEL_ASSIGN(const accel::v1::History days, query.AskWhole(other));
  HistoryRow total;
  for (const HistoryRow& row : lines.rows()) AddRow(row, total);

  const std::optional<PriceList>& prices = query.prices();
  const absl::TimeZone zone = query.zone().rules;
  const auto date = [zone](int64_t unix_s) {
    return absl::FormatTime("%F %R", absl::FromUnixSeconds(unix_s), zone);
  };
  std::set<std::string> hosts;
  for (const accel::v1::BilledDevice& device : lines.devices()) hosts.insert(device.host());
  const std::string from = prices && !prices->issuer.empty()
                               ? prices->issuer
                               : JoinFirst(hosts, 6, ", ", std::identity());
  std::string page = fmt::format(
      R"({0}<title>Accelerator usage, {1}</title>
<h1>Accelerator usage</h1>
<p>{1}<p>From {2} until {3} ({4}){5}
<p class="total">{6}
<p>{7} hours held, {8} hours busy{9}
)",
      kPageHead, Html(from), date(lines.since_unix_s()), date(lines.until_unix_s()),
      Html(query.zone().name),
      request.has_uid() || request.has_job() ? "<p>It is of one user or job only." : "",
      prices ? prices->Money(total.cost()) + " " + prices->currency
             : Hours(total.held_share_us()) + " hours",
      Hours(total.held_share_us()), Hours(total.time_us()),
      total.has_co2_grams() ? fmt::format(", about {:.3f} kg of CO2", total.co2_grams() / 1000)
                            : "");
  if (TimeBasis(total) == "simulated")
    page += "<p class=\"warning\">This usage is of simulated devices.\n";
  if (!lines.late_hosts().empty())
    page +=
        "<p class=\"warning\">Some hosts have not reported for all of this time. They are named "
        "below.\n";
  if (!lines.rows().empty())
    page += LinesSection(query, request, {lines.rows().begin(), lines.rows().end()}, total) +
            DaysSection(days, zone) + IdlestSection(idlest);
  if (prices) page += PricesSection(*prices, zone);
  for (const std::string& caveat : query.Caveats(lines, total)) Warn(caveat);
  return WriteFile(path, page +
                             DoubtsSection(query.Caveats(lines, total, kGapsOnPage), total,
                                           idlest.unattributed_us) +
                             "</html>\n");
}

}  // namespace accelstat
