#include "tools/accelctl/history/job_list.h"

#include "daemon/bills/row.h"
#include "proto/base/cli/moment.h"
#include "tools/accelctl/history/report_text.h"
#include "tools/accelctl/memory/memory_text.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {

using accel::v1::HistoryRow;

absl::StatusOr<JobList> JobList::Ask(HistoryQuery& query, accel::v1::HistoryRequest request,
                                     Order order, size_t limit, bool only_holding) {
  request.clear_per();
  request.set_per_job(true);
  JobList list;
  const auto rank = [order](const HistoryRow& row) {
    return order == Order::kIdlest
               ? std::pair(IdleUs(row).value_or(0), row.peak_memory_bytes())
               : std::pair<uint64_t, uint64_t>(row.last_unix_s(), row.first_unix_s());
  };
  ACCEL_TRY(query.Ask(request, [&](const accel::v1::History& page, bool last) {
    for (const HistoryRow& row : page.rows()) {
      if (row.uid() == kNobodyUid) list.unattributed_us += row.time_us();
      if (row.uid() == kNobodyUid || (only_holding && !row.holding())) continue;
      if (order == Order::kLatest || IdleUs(row).value_or(0) > 0) list.rows.push_back(row);
    }
    if (last) list.last_page = page;
    if (!last && list.rows.size() < 2 * limit) return;
    std::ranges::stable_sort(list.rows, std::greater(), rank);
    list.left_out += list.rows.size() - std::min(list.rows.size(), limit);
    list.rows.resize(std::min(list.rows.size(), limit));
  }));
  return list;
}

namespace {

struct JobsArguments {
  HistoryQuery query;
  bool idle = false, now = false;
  size_t limit = 30;
};

Table::Cells JobCells(const HistoryRow& row, const HistoryQuery& query) {
  const auto date = [&query](int64_t unix_s) {
    return absl::FormatTime("%F %R", absl::FromUnixSeconds(unix_s), query.zone().rules);
  };
  const std::optional<uint64_t> idle_us = IdleUs(row);
  const std::optional<PriceList>& prices = query.prices();
  return {{"job", row.job().empty() ? "-" : ShortJobOf(row)},
          {"name", row.name()},
          {"user", UserOrUid(row)},
          {"account", row.account()},
          {"namespace", row.namespace_name()},
          {"start", date(row.first_unix_s())},
          {"end", row.holding() ? "running" : date(row.last_unix_s())},
          {"held h", row.has_held_us() ? Hours(row.held_us()) : "-"},
          {"busy h", TimeBasis(row).empty() ? "-" : Hours(row.time_us())},
          {"idle h", idle_us ? Hours(*idle_us) : "-"},
          {"peak memory", row.peak_memory_bytes() > 0 ? BinarySize(row.peak_memory_bytes()) : "-"},
          {prices ? "cost " + prices->currency : "", prices ? prices->Money(row.cost()) : ""}};
}

absl::StatusOr<int> ListJobs(JobsArguments& arguments, const Globals& globals) {
  HistoryQuery& query = arguments.query;
  ACCEL_ASSIGN(const std::optional<int> wrong, query.Open(globals));
  if (wrong) return *wrong;
  ACCEL_ASSIGN(const JobList list,
               JobList::Ask(query, query.request(),
                            arguments.idle ? JobList::Order::kIdlest : JobList::Order::kLatest,
                            arguments.limit, arguments.now));
  if (globals.json) {
    const auto json_of = [&query](const HistoryRow& row) {
      JsonValue json = {{"holding", row.holding()}, {"idle_us", OrNull(IdleUs(row))}};
      FillRowJson(row, query, json);
      return json;
    };
    PrintJson({{"jobs", JsonArray(list.rows, json_of)},
               {"left_out", list.left_out},
               {"gaps", GapsJson(list.last_page, query.zone().rules)},
               {"late_hosts", LateHostsJson(list.last_page)}});
  } else if (list.rows.empty()) {
    fmt::print("no {}jobs\n", arguments.idle ? "idle " : "");
  } else {
    Table table = Table::Of(JobCells({}, query), 7);
    for (const HistoryRow& row : list.rows) table.AddValues(JobCells(row, query));
    table.HideEmpty();
    fmt::print(
        "{}{}", table.Text(),
        list.left_out > 0 ? fmt::format("and {} more; --limit shows them\n", list.left_out) : "");
  }
  std::fflush(stdout);
  if (arguments.idle && list.unattributed_us > 0)
    Warn(fmt::format("{} hours of busy time are unattributed, and may be of jobs that seem idle",
                     Hours(list.unattributed_us)));
  for (const std::string& caveat : query.Caveats(list.last_page, {})) Warn(caveat);
  return 0;
}

}  // namespace

Run DeclareJobs(Options& options) {
  const auto arguments = std::make_shared<JobsArguments>();
  options.Flag("--idle", arguments->idle, "Rank them by the hours that they held and did not use");
  options.Flag("--now", arguments->now, "Only those that hold a device now");
  options.Number("--limit", "N", arguments->limit, 1, 1'000'000,
                 "The most jobs to list. Default: 30");
  arguments->query.Declare(options);
  return [arguments](const Globals& globals) { return ListJobs(*arguments, globals); };
}

}  // namespace accelstat
