#include "tools/accelctl/history/report_text.h"

#include <absl/time/time.h>

#include "proto/base/cli/moment.h"
#include "proto/base/text.h"
#include "proto/base/uid.h"
#include "proto/formats/json.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

std::string ExactSeconds(uint64_t time_us) {
  return fmt::format("{}.{:06}", time_us / 1'000'000, time_us % 1'000'000);
}

// The first and the last period of a range may be cut short.
std::string PeriodName(int64_t seconds) {
  if (seconds == 60) return "minute";
  if (seconds == 3600) return "hour";
  if (seconds == 86'400) return "day";
  return absl::FormatDuration(absl::Seconds(seconds));
}

}  // namespace

std::string ReportTable(const accel::v1::History& history, bool with_periods) {
  const std::string range = fmt::format("from {} to {} (UTC)", FormatMoment(history.since_unix_s()),
                                        FormatMoment(history.until_unix_s()));
  if (history.rows().empty()) return fmt::format("no device time {}\n", range);
  Table table = with_periods ? Table("llrlr", {"start", "period", "uid", "user", "seconds"})
                             : Table("rlr", {"uid", "user", "seconds"});
  UserNames names;
  uint64_t total_us = 0;
  for (const accel::v1::HistoryRow& row : history.rows()) {
    std::vector cells{std::to_string(ShownUid(row.uid())), names.Of(row.uid()),
                      ExactSeconds(row.time_us())};
    if (with_periods) {
      cells.insert(cells.begin(), {FormatMoment(row.start_unix_s()), PeriodName(row.seconds())});
    }
    table.Add(std::move(cells));
    total_us += row.time_us();
  }
  return fmt::format("device time {}\n{}total: {} s\n", range, table.Text(),
                     ExactSeconds(total_us));
}

std::string CsvText(std::string_view text) {
  const std::string printable = Printable(text);
  const bool formula = Trim(printable).find_first_of("=+-@") == 0;
  std::string cell = formula ? "\"'" : "\"";
  for (const char c : printable) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string ReportCsv(const accel::v1::History& history) {
  std::string text = "start,end,uid,user,time_us\n";
  UserNames names;
  for (const accel::v1::HistoryRow& row : history.rows()) {
    text += fmt::format("{},{},{},{},{}\n", FormatMoment(row.start_unix_s()),
                        FormatMoment(row.start_unix_s() + row.seconds()), ShownUid(row.uid()),
                        CsvText(names.Of(row.uid())), row.time_us());
  }
  return text;
}

std::string ReportJson(const accel::v1::History& history) {
  std::string rows;
  UserNames names;
  for (const accel::v1::HistoryRow& row : history.rows()) {
    rows += fmt::format(
        R"({}{{"start":"{}","start_unix_s":{},"seconds":{},"uid":{},"user":{},"time_us":{}}})",
        rows.empty() ? "" : ",", FormatMoment(row.start_unix_s()), row.start_unix_s(),
        row.seconds(), ShownUid(row.uid()), JsonString(names.Of(row.uid())), row.time_us());
  }
  return fmt::format(
             R"({{"since":"{}","until":"{}","since_unix_s":{},"until_unix_s":{},"rows":[{}]}})",
             FormatMoment(history.since_unix_s()), FormatMoment(history.until_unix_s()),
             history.since_unix_s(), history.until_unix_s(), rows) +
         "\n";
}

}  // namespace accelstat
