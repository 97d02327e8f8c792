// The words for a row's figures.
#include <cmath>

#include "daemon/bills/row.h"
#include "proto/base/cli/moment.h"
#include "proto/base/uid.h"
#include "tools/accelctl/history/report_text.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {

using accel::v1::HistoryRequest;
using accel::v1::HistoryRow;

static std::string WithEnoughDecimals(double value) {
  return fmt::format(
      "{:.{}f}", value,
      value > 0 ? std::max(3, 1 - static_cast<int>(std::floor(std::log10(value)))) : 3);
}

std::string Hours(uint64_t time_us) {
  return WithEnoughDecimals(static_cast<double>(time_us) / 3.6e9);
}
std::string Kwh(uint64_t energy_uj) {
  return WithEnoughDecimals(static_cast<double>(energy_uj) / 3.6e12);
}

static bool local_names_apply = true;

void ForgetLocalUserNames() { local_names_apply = false; }

std::string UserOf(const HistoryRow& row) {
  static UserNames names;
  return !row.user().empty() || row.of_any_uid() || !local_names_apply ? row.user()
                                                                       : names.Of(row.uid());
}

std::string UserOrUid(const HistoryRow& row) {
  const std::string user = UserOf(row);
  return user.empty() && !row.of_any_uid() ? std::to_string(ShownUid(row.uid())) : user;
}

std::string ShortJobOf(const HistoryRow& row) {
  const std::string kind = row.job().substr(0, row.job().find(':') + 1);
  if (!row.job_id().empty()) return kind + row.job_id();
  return kind == "container:" ? row.job().substr(0, kind.size() + 12) : row.job();
}

std::string_view TimeBasis(const HistoryRow& row) {
  const auto basis = std::min(static_cast<Basis>(row.time_basis()), Basis::kSimulated);
  return basis == Basis::kUnknown ? "" : BasisName(basis);
}

std::vector<std::pair<std::string, std::string>> GroupCells(const HistoryRequest& request,
                                                            const HistoryRow& row) {
  std::vector<std::pair<std::string, std::string>> cells;
  const bool nobodys = row.uid() == kNobodyUid && !row.of_any_uid();
  for (const RowText& text : RowTexts()) {
    if (!text.per || !IsPer(request, *text.per)) continue;
    const std::string& value = (row.*text.get)();
    cells.emplace_back(text.name, !value.empty()                  ? value
                                  : nobodys && !row.job().empty() ? row.job()
                                                                  : "(none)");
    if (text.per == HistoryRequest::DEVICE) cells.emplace_back("model", row.model());
  }
  if (IsPer(request, HistoryRequest::UID))
    cells.insert(cells.end(),
                 {{"uid", std::to_string(ShownUid(row.uid()))}, {"user", UserOf(row)}});
  const bool per_job = IsPer(request, HistoryRequest::JOB);
  const bool said =
      std::ranges::any_of(cells, [&row](const auto& cell) { return cell.second == row.job(); });
  cells.emplace_back("job", per_job && row.job().empty() ? "-"
                            : !per_job && said           ? ""
                                                         : ShortJobOf(row));
  cells.emplace_back("name", row.name().empty() || row.namespace_name().empty()
                                 ? row.name()
                                 : row.namespace_name() + "/" + row.name());
  return cells;
}

// Columns are only ever added at the end, since CSV has them in this order.
void FillRowJson(const HistoryRow& row, const HistoryQuery& query, JsonValue& json) {
  json["uid"] = JsonIf(!row.of_any_uid(), ShownUid(row.uid()));
  json["user"] = UserOf(row);
  json["time_us"] = row.time_us();
  json["job"] = TextOrNull(row.job());
  json["energy_uj"] = JsonIf(row.has_energy_uj(), row.energy_uj());
  json["time_basis"] = TextOrNull(TimeBasis(row));
  json["energy_basis"] =
      JsonIf(row.has_energy_uj(), row.energy_partial() ? "partial" : "estimated");
  json["held_us"] = JsonIf(row.has_held_us(), row.held_us());
  json["held_share_us"] = JsonIf(row.has_held_us(), row.held_share_us());
  json["peak_memory_bytes"] = JsonIf(row.has_held_us(), row.peak_memory_bytes());
  json["memory_mib_s"] = JsonIf(row.has_held_us(), row.memory_mib_s());
  json["first_unix_s"] = row.first_unix_s();
  json["last_unix_s"] = row.last_unix_s();
  for (const RowText& text : RowTexts().subspan(1)) json[text.name] = TextOrNull((row.*text.get)());
  const std::optional<PriceList>& prices = query.prices();
  if (!prices) return;
  json["cost"] = prices->Money(row.cost());
  json["currency"] = prices->currency;
  json["cost_millionths"] = row.cost_millionths();
  json["co2_grams"] = JsonIf(row.has_co2_grams(), row.co2_grams());
}

JsonValue GapsJson(const accel::v1::History& history, absl::TimeZone zone) {
  return JsonArray(history.gaps(), [zone](const accel::v1::Gap& gap) -> JsonValue {
    return {{"device", gap.device()},
            {"start", FormatMoment(gap.start_unix_s(), zone)},
            {"end", FormatMoment(gap.end_unix_s(), zone)},
            {"start_unix_s", gap.start_unix_s()},
            {"end_unix_s", gap.end_unix_s()},
            {"cause", gap.cause()}};
  });
}

JsonValue LateHostsJson(const accel::v1::History& history) {
  return JsonArray(history.late_hosts(), MessageJson);
}

std::string GapText(const accel::v1::Gap& gap, absl::TimeZone zone) {
  return fmt::format("gap: usage of {} may be missing from {} to {} ({})", Printable(gap.device()),
                     FormatMoment(gap.start_unix_s(), zone), FormatMoment(gap.end_unix_s(), zone),
                     Printable(gap.cause()));
}

std::string RecoveryText(const accel::v1::Recovery& recovery, absl::TimeZone zone) {
  return fmt::format(
      "the state was found damaged at {}, so usage before then may be missing; the damaged files "
      "are in its folder {}",
      FormatMoment(recovery.unix_s(), zone), Printable(recovery.folder()));
}

}  // namespace accelstat
