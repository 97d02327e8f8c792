#include "tools/accelctl/history/report_text.h"

#include <fmt/ranges.h>

#include <set>

#include "driver/report/account.h"
#include "proto/base/cli/moment.h"
#include "proto/base/text.h"
#include "proto/base/uid.h"
#include "proto/formats/json.h"
#include "tools/accelctl/snapshot_text.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRow;

std::string ExactMillionths(uint64_t count) {
  return fmt::format("{}.{:06}", count / 1'000'000, count % 1'000'000);
}

// The first and the last period of a range may be cut short.
std::string PeriodName(const HistoryRow& row, absl::TimeZone zone) {
  const absl::Time start = absl::FromUnixSeconds(row.start_unix_s());
  const absl::Time end = start + absl::Seconds(row.seconds());
  const auto is_one = [&](auto civil) {
    return absl::FromCivil(civil, zone) == start && absl::FromCivil(civil + 1, zone) == end;
  };
  if (row.seconds() == 60) return "minute";
  if (row.seconds() == 3600) return "hour";
  if (is_one(absl::ToCivilDay(start, zone))) return "day";
  if (is_one(absl::ToCivilMonth(start, zone))) return "month";
  return absl::FormatDuration(end - start);
}

// Empty if the row has no energy.
std::string_view EnergyBasis(const HistoryRow& row) {
  if (!row.has_energy_uj()) return "";
  return row.energy_partial() ? "partial" : "estimated";
}

std::string TimeBasis(const HistoryRow& row) {
  return row.time_basis() == accel::v1::Bases::UNKNOWN ? "" : BasisText(row.time_basis());
}

std::string ReportFooter(const accel::v1::History& history) {
  uint64_t time_us = 0, energy_uj = 0;
  bool lacks_energy = false;
  std::set<std::string> bases;
  for (const HistoryRow& row : history.rows()) {
    time_us += row.time_us();
    if (row.job() != kIdleJob) energy_uj += row.energy_uj();
    lacks_energy |= !row.has_energy_uj() || row.energy_partial();
    if (row.time_us() > 0 && !TimeBasis(row).empty()) bases.insert(TimeBasis(row));
  }
  std::string text = fmt::format("total: {} s\n", ExactMillionths(time_us));
  if (!bases.empty()) text += fmt::format("time is {}\n", fmt::join(bases, ", or partly "));
  if (std::ranges::none_of(history.rows(), &HistoryRow::has_energy_uj)) return text;
  text +=
      fmt::format("energy: {} J, split by busy time as an estimate", ExactMillionths(energy_uj));
  if (history.has_idle_energy_uj()) {
    text += fmt::format(", and {} J idle", ExactMillionths(history.idle_energy_uj()));
  }
  return text + (lacks_energy ? "; some time had no meter\n" : "\n");
}

}  // namespace

std::string ReportTable(const accel::v1::History& history, const ReportStyle& style) {
  const absl::TimeZone zone = style.zone.rules;
  const std::string range =
      fmt::format("from {} to {} ({})", FormatMoment(history.since_unix_s(), zone),
                  FormatMoment(history.until_unix_s(), zone), style.zone.name);
  if (history.rows().empty()) return fmt::format("no device time {}\n", range);
  const auto has_job = [](const HistoryRow& row) { return !row.job().empty(); };
  Table table("llrllrr", {"start", "period", "uid", "user", "job", "seconds", "joules"});
  if (style.by == accel::v1::HistoryRequest::WHOLE) table.Hide({"start", "period"});
  if (!style.per_job && std::ranges::none_of(history.rows(), has_job)) table.Hide({"job"});
  if (std::ranges::none_of(history.rows(), &HistoryRow::has_energy_uj)) table.Hide({"joules"});
  UserNames names;
  for (const HistoryRow& row : history.rows()) {
    table.Add({FormatMoment(row.start_unix_s(), zone), PeriodName(row, zone),
               std::to_string(ShownUid(row.uid())), names.Of(row.uid()),
               has_job(row) || !style.per_job ? row.job() : "-", ExactMillionths(row.time_us()),
               row.has_energy_uj() ? ExactMillionths(row.energy_uj()) : "-"});
  }
  return fmt::format("device time {}\n{}{}", range, table.Text(), ReportFooter(history));
}

std::string CsvText(std::string_view text) {
  const std::string printable = Printable(text);
  const bool formula = Trim(printable).find_first_of("=+-@") == 0;
  std::string cell = formula ? "\"'" : "\"";
  for (const char c : printable) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string ReportCsv(const accel::v1::History& history, const ReportStyle& style) {
  std::string text = "start,end,uid,user,time_us,job,energy_uj,time_basis,energy_basis\n";
  UserNames names;
  for (const HistoryRow& row : history.rows()) {
    text += fmt::format(
        "{},{},{},{},{},{},{},{},{}\n", FormatMoment(row.start_unix_s(), style.zone.rules),
        FormatMoment(row.start_unix_s() + row.seconds(), style.zone.rules), ShownUid(row.uid()),
        CsvText(names.Of(row.uid())), row.time_us(), CsvText(row.job()),
        row.has_energy_uj() ? std::to_string(row.energy_uj()) : "", TimeBasis(row),
        EnergyBasis(row));
  }
  return text;
}

std::string ReportJson(const accel::v1::History& history, const ReportStyle& style) {
  const absl::TimeZone zone = style.zone.rules;
  UserNames names;
  const std::string rows = JoinEach(history.rows(), ",", [&](const HistoryRow& row) {
    return fmt::format(
        R"({{"start":"{}","start_unix_s":{},"seconds":{},"uid":{},"user":{},"time_us":{},)"
        R"("job":{},"energy_uj":{},"time_basis":{},"energy_basis":{}}})",
        FormatMoment(row.start_unix_s(), zone), row.start_unix_s(), row.seconds(),
        ShownUid(row.uid()), JsonString(names.Of(row.uid())), row.time_us(),
        JsonStringOrNull(row.job()), JsonNumber(row.has_energy_uj(), row.energy_uj()),
        JsonStringOrNull(TimeBasis(row)), JsonStringOrNull(EnergyBasis(row)));
  });
  return fmt::format(
      R"({{"since":"{}","until":"{}","since_unix_s":{},"until_unix_s":{},"rows":[{}],"zone":{},)"
      R"("idle_energy_uj":{},"coarse_rows":{},"recoveries":[{}]}})"
      "\n",
      FormatMoment(history.since_unix_s(), zone), FormatMoment(history.until_unix_s(), zone),
      history.since_unix_s(), history.until_unix_s(), rows, JsonString(style.zone.name),
      JsonNumber(history.has_idle_energy_uj(), history.idle_energy_uj()), history.coarse_rows(),
      JoinEach(history.recoveries(), ",", ToJson));
}

std::string RecoveryText(const accel::v1::Recovery& recovery, absl::TimeZone zone) {
  return fmt::format(
      "the state was found damaged at {}, so usage before then may be missing; the damaged files "
      "are in its folder {}",
      FormatMoment(recovery.unix_s(), zone), Printable(recovery.folder()));
}

}  // namespace accelstat
