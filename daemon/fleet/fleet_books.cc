#include "daemon/fleet/fleet_books.h"

#include <absl/strings/escaping.h>

#include "daemon/bills/job_names.h"
#include "daemon/bills/row.h"
#include "daemon/fleet/fleet_page.h"
#include "daemon/store/schema.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRequest;

// Those that FindJob could choose. A number matches no longer number, unless it is a short id.
constexpr char kJobCandidates[] = R"sql(
SELECT id, uid, job, job_id FROM jobs
WHERE without_kind >= $1 AND without_kind < $1 || chr(1114111)
  AND ($2 OR substr(without_kind, length($1) + 1, 1) !~ '[0-9]')
  OR job_id = $1 OR job_id > $1 || '_' AND job_id < $1 || '`')sql";

constexpr std::string_view kSums = R"sql(
SELECT s.*, p.uid, user_name, user_group, account, namespace, cluster, nobody, j.uid, j.job, job_id, name
FROM (
  SELECT payer, {job} AS job, {class}, time_basis, metered, unmetered,
    extract(epoch FROM {start})::bigint, {seconds}, min(device), max(device),
    sum(time_us), sum(energy_uj), sum(held_us), sum(held_share_us), sum(memory_mib_s),
    max(peak_memory_bytes), sum(unheld_time_us), min(first_unix_s), max(last_unix_s), {minutes}
  FROM {table} WHERE start >= to_timestamp($1) AND start < to_timestamp($2) {filter}
  GROUP BY payer, time_basis, metered, unmetered {group}) s
JOIN payers p ON p.id = s.payer LEFT JOIN jobs j ON j.id = s.job)sql";

}  // namespace

// A row of ReadHosts: one device, with its host.
void FleetBooks::AddDevice(const PgRow& row) {
  const auto [entry, is_new] = hosts_.try_emplace(row.Number(0));
  HostFacts& host = entry->second;
  const bool retired = row.Flag(2);
  if (is_new) {
    host.name = row.Text(1);
    if (!retired) host.complete_until_unix_s = row.Number(3);
    if (row.Flag(6)) host.gaps.push_back({0, row.Number(5), row.Number(4), gap::kCloned});
  }
  const auto slot = static_cast<uint32_t>(row.Number(8));
  DeviceFacts& device = host.scope.devices[slot];
  ++all_devices_;
  device.about.set_name(row.Text(9));
  device.about.set_model(row.Text(10));
  if (row.Optional(11)) device.index = static_cast<uint32_t>(row.Number(11));
  if (row.Optional(12)) device.about.set_memory_bytes(row.Unsigned(12));
  // The time before it had this id is its parent's to account for.
  device.since_unix_s = row.Number(13) <= row.Number(4) ? 0 : row.Number(13);
  if (row.Optional(14)) device.polled = {row.Number(14), row.Number(15)};
  if (row.Optional(16)) device.unread = {slot, row.Number(16), row.Number(3), row.Text(17)};
  if (retired || row.Number(7) < now() - kLateAfterSeconds) return;
  for (const std::string_view holder : Split(row.Raw(18), '\n')) holding_.emplace(holder);
}

absl::Status FleetBooks::ReadHosts() {
  ACCEL_TRY(server_.Run(R"sql(
SELECT h.id, h.name, h.retired, h.complete_unix_s, h.since_unix_s, h.shared_unix_s, NOT parent.retired,
  h.heard_unix_us / 1000000, d.slot, d.name, d.model, d.index, d.memory_bytes, d.since_unix_s,
  d.polled_since_unix_s, d.polled_until_unix_s, d.unread_unix_s, d.unread_cause, array_to_string(d.holding, chr(10))
FROM hosts h LEFT JOIN hosts parent ON parent.uuid = h.parent, unnest(h.devices) d)sql",
                        {}, std::bind_front(&FleetBooks::AddDevice, this)));
  return server_.Run(
      "SELECT user_name, min(uid), cluster IS NOT NULL, cluster FROM payers GROUP BY user_name, "
      "cluster",
      {}, [this](const PgRow& row) {
        NoteUser(row.Text(0), static_cast<int32_t>(row.Number(1)));
        if (row.Flag(2)) clusters_.insert(row.Text(3));
      });
}

// The candidates go into a state of their own, so that the search is that of one host.
absl::Status FleetBooks::ChooseJob(const std::string& text) {
  std::string core = text.substr(text.find(':') + 1);
  const bool cut_short = core.ends_with("...");
  if (cut_short) core.resize(core.size() - 3);
  std::vector<std::tuple<int64_t, int64_t, std::string, std::string>> candidates;
  ACCEL_TRY(
      server_.Run(kJobCandidates, {core, cut_short || core.size() >= kShortIdBytes ? "t" : "f"},
                  [&](const PgRow& row) {
                    candidates.emplace_back(row.Number(0), row.Number(1), row.Text(2), row.Text(3));
                  }));
  ACCEL_ASSIGN(const std::unique_ptr<Sql> state, Sql::OpenInMemory());
  ACCEL_TRY(CreateTables(*state));
  for (const auto& [id, uid, job, job_id] : candidates) {
    ACCEL_TRY(state->Run("REPLACE INTO jobs(uid, name) VALUES(?, ?)", {uid, job}));
    if (!job_id.empty())
      ACCEL_TRY(state->Run("INSERT INTO labels(subject, id) VALUES(?, ?)", {job, job_id}));
  }
  Sql* const part = state.get();
  ACCEL_ASSIGN(const JobChoice choice, FindJob({&part, 1}, text, std::nullopt, {.admin = true}));
  std::vector<int64_t> ids;
  for (const auto& [id, uid, job, job_id] : candidates) {
    if (choice.Includes(job, job_id)) ids.push_back(id);
  }
  filter_ = fmt::format(" AND job = ANY('{}')", PgArray(ids));

  std::set<int64_t> devices;
  used_ = {INT64_MAX, 0};
  ACCEL_TRY(server_.Run(
      "SELECT device, min(first_unix_s), max(last_unix_s) FROM days WHERE job = ANY($1) GROUP BY 1",
      {PgArray(ids)}, [&](const PgRow& row) {
        devices.insert(row.Number(0));
        used_ = {std::min(used_.start, PeriodStart(row.Number(1), kDaySeconds)),
                 std::max(used_.end, row.Number(2) + 1)};
      }));
  ClassifyDevices(devices);
  return absl::OkStatus();
}

// Devices are of one class if they have the same model and prices, and the rows are not per each.
// Lists of ids cost the server far less than a join does.
void FleetBooks::ClassifyDevices(const std::optional<std::set<int64_t>>& only) {
  const HistoryRequest& asked = request_.history;
  std::map<std::string, std::vector<int64_t>> classes;
  std::vector<int64_t> chosen;
  for (const auto& [host_id, host] : hosts_) {
    for (const auto& [slot, device] : host.scope.devices) {
      const int64_t id = host_id << 32 | slot;
      if (only && !only->contains(id)) continue;
      std::string kind = device.about.model() + "\n";
      for (const auto& price : asked.prices().prices())
        kind += PriceIsFor(price, device.about) ? 'y' : 'n';
      classes[kind].push_back(chosen.emplace_back(id));
    }
  }
  if (chosen.size() < all_devices_)
    filter_ += fmt::format(" AND device = ANY('{}')", PgArray(chosen));
  device_class_ = IsPer(asked, HistoryRequest::HOST) ? "(device >> 32 << 32)" : "0";
  if (!classes.empty()) classes.erase(classes.begin());
  for (size_t number = 0; const auto& [kind, ids] : classes) {
    device_class_ +=
        fmt::format(" + CASE WHEN device = ANY('{}') THEN {} ELSE 0 END", PgArray(ids), ++number);
  }
  if (IsPer(asked, HistoryRequest::DEVICE)) device_class_ = "device";
}

absl::StatusOr<Period> FleetBooks::Open() {
  ACCEL_TRY(ReadHosts());
  ACCEL_ASSIGN(const HistoryRequest request, Narrow());
  if (request.has_job()) ACCEL_TRY(ChooseJob(request.job()));
  if (!request.has_job()) ClassifyDevices(std::nullopt);
  Period stored;
  ACCEL_TRY(server_.Run(R"sql(
SELECT (SELECT extract(epoch FROM max(start) + interval '1 month')::bigint FROM months WHERE to_regclass(name) IS NULL),
  (SELECT extract(epoch FROM min(start))::bigint FROM days),
  least((SELECT greatest(min(start_unix_s), 0) FROM gaps WHERE slot >= 0 HAVING count(*) > 0),
    (SELECT min(CASE WHEN minutes IS NULL THEN extract(epoch FROM start)::bigint ELSE first_unix_s END)
     FROM usage WHERE start = (SELECT min(start) FROM usage))),
  (SELECT max(CASE WHEN minutes IS NULL THEN extract(epoch FROM start)::bigint + seconds ELSE last_unix_s END) - 1
   FROM usage WHERE start = (SELECT max(start) FROM usage)))sql",
                        {}, [&](const PgRow& row) {
                          only_days_until_ = row.Number(0);
                          stored = {row.Optional(only_days_until_ > 0 ? 1 : 2).value_or(INT64_MAX),
                                    row.Optional(3).value_or(INT64_MIN)};
                        }));
  return stored;
}

absl::StatusOr<int64_t> FleetBooks::Boundary(int64_t unix_s) {
  if (unix_s % kDaySeconds == 0 || unix_s < only_days_until_)
    return PeriodStart(unix_s, kDaySeconds);
  const std::vector starts = {PeriodStart(unix_s, kQuarterSeconds), PeriodStart(unix_s, 3600),
                              PeriodStart(unix_s, kDaySeconds)};
  ACCEL_ASSIGN(const auto boundary, server_.Number(R"sql(
SELECT min(CASE WHEN minutes IS NULL THEN s ELSE $2::bigint / 60 * 60 END)
FROM unnest($1::bigint[]) s JOIN usage ON start = to_timestamp(s)
WHERE s + seconds > $2 AND (minutes IS NULL OR first_unix_s / 60 * 60 <= $2 AND last_unix_s > $2 / 60 * 60))sql",
                                                   {PgArray(starts), std::to_string(unix_s)}));
  return boundary.value_or(unix_s);
}

absl::StatusOr<int64_t> FleetBooks::NextStart(int64_t unix_s) {
  unix_s = std::max(unix_s, used_.start);
  if (unix_s >= used_.end) return INT64_MAX;
  if (unix_s % kQuarterSeconds != 0) return unix_s;
  ACCEL_ASSIGN(const auto next,
               server_.Number(fmt::format("SELECT extract(epoch FROM min(start))::bigint FROM {} "
                                          "WHERE start >= to_timestamp($1)",
                                          unix_s < only_days_until_ ? "days" : "usage"),
                              {std::to_string(unix_s)}));
  return std::min(next.value_or(INT64_MAX),
                  unix_s < only_days_until_ ? only_days_until_ : INT64_MAX);
}

bool FleetBooks::JobsMatter() const {
  return request_.history.has_job() || IsPer(request_.history, HistoryRequest::JOB);
}

absl::Status FleetBooks::Fetch(Grain grain, Period range, std::vector<BillLine>& lines) {
  const bool days = grain >= Grain::kDays, minutes = grain == Grain::kMinutes;
  // A constant among the keys would cost a quarter of the query's time.
  const std::string group = fmt::format(
      "{}{}{}{}", JobsMatter() ? ", 2" : "", device_class_ == "0" ? "" : ", 3",
      grain == Grain::kDays ? "" : ", 7, 8", minutes ? ", device, minutes IS NULL" : "");
  // Hours and days come from the states of earlier releases.
  const auto if_long = [grain](const char* value) {
    if (grain == Grain::kDays) return std::string("NULL::timestamptz");
    return fmt::format("CASE WHEN {} THEN {} END",
                       grain == Grain::kEachDay ? "true" : "seconds > 900", value);
  };
  return server_.Run(
      fmt::format(fmt::runtime(kSums), fmt::arg("job", JobsMatter() ? "job" : "NULL::bigint"),
                  fmt::arg("start", if_long("start")),
                  fmt::arg("seconds", if_long(days ? "86400" : "seconds")),
                  fmt::arg("minutes", minutes ? "encode(string_agg(minutes, ''), 'hex')" : "NULL"),
                  fmt::arg("table", days ? "days" : "usage"), fmt::arg("class", device_class_),
                  fmt::arg("filter", filter_ + (days ? " AND parts > 0" : "")),
                  fmt::arg("group", group)),
      {std::to_string(range.start), std::to_string(range.end)}, [&](const PgRow& row) {
        AddLines(row, minutes ? std::optional(range.start) : std::nullopt, lines);
      });
}

void FleetBooks::AddLines(const PgRow& row, std::optional<int64_t> quarter,
                          std::vector<BillLine>& lines) const {
  const int64_t first_device = row.Number(8), last_device = row.Number(9);
  BillLine line{.sum = {{row.Unsigned(10), row.Unsigned(11), row.Unsigned(12), row.Unsigned(13),
                         row.Unsigned(14), row.Unsigned(15)},
                        static_cast<Basis>(row.Number(3)),
                        row.Flag(4),
                        row.Flag(5),
                        row.Unsigned(16),
                        row.Number(17),
                        row.Number(18)},
                .device = &hosts_.at(first_device >> 32)
                               .scope.devices.at(static_cast<uint32_t>(first_device))
                               .about};
  accel::v1::HistoryRow& names = line.row;
  names.set_start_unix_s(row.Optional(6).value_or(quarter.value_or(0)));
  names.set_seconds(row.Optional(7).value_or(quarter ? kQuarterSeconds : 0));
  if (first_device == last_device) names.set_device(line.device->name());
  if (first_device >> 32 == last_device >> 32) names.set_host(line.device->host());
  names.set_uid(static_cast<int32_t>(row.Number(20)));
  names.set_user(row.Text(21));
  names.set_group(row.Text(22));
  names.set_account(row.Text(23));
  names.set_namespace_name(row.Text(24));
  names.set_job(row.Text(JobsMatter() ? 28 : 26));
  names.set_job_id(row.Text(29));
  names.set_name(row.Text(30));
  if (HasCluster(names.job())) line.cluster = row.Text(25);
  names.set_holding(JobsMatter() && holding_.contains(HolderText(
                                        static_cast<int32_t>(row.Number(27)), names.job())));

  accel::v1::History minutes;
  const std::string_view hex = row.Raw(19);
  if (hex.empty() || !minutes.ParseFromString(absl::HexStringToBytes({hex.data(), hex.size()})))
    return lines.push_back(std::move(line));
  for (const accel::v1::HistoryRow& minute : minutes.rows()) {
    BillLine& part = lines.emplace_back(line);
    part.sum = SumOfRow(minute);
    part.sum.first_unix_s += names.start_unix_s();
    part.sum.last_unix_s += names.start_unix_s();
    part.row.set_start_unix_s(names.start_unix_s() +
                              std::clamp<int64_t>(minute.start_unix_s(), 0, kQuarterSeconds - 1));
    part.row.set_seconds(std::clamp(minute.seconds(), kMinuteSeconds, kQuarterSeconds));
  }
}

absl::StatusOr<int64_t> FleetBooks::Read(Period slice, Period period,
                                         std::vector<BillLine>& lines) {
  int64_t from = std::max(slice.start, period.start);
  if (from % kDaySeconds == 0 && from < slice.end) {
    ACCEL_ASSIGN(const int64_t next, NextStart(from));
    from = next == INT64_MAX ? next : PeriodStart(next, kDaySeconds);
  }
  if (from >= slice.end) return slice.end;
  const int64_t quarter = PeriodStart(from, kQuarterSeconds), day = PeriodStart(from, kDaySeconds);
  int64_t until = slice.end;
  if (from == day && until >= day + kDaySeconds) {
    // With jobs there are many lines, so only a few days are read at a time.
    until = PeriodStart(JobsMatter() ? std::min(until, day + 4 * kDaySeconds) : until, kDaySeconds);
    ACCEL_TRY(Fetch(Grain::kDays, {from, until}, lines));
  } else if (from < only_days_until_) {
    until = std::min(until, day + kDaySeconds);
    ACCEL_TRY(Fetch(Grain::kEachDay, {from, until}, lines));
  } else if (from == quarter && until >= quarter + kQuarterSeconds) {
    until = std::min(PeriodStart(until, kQuarterSeconds), day + kDaySeconds);
    ACCEL_TRY(Fetch(Grain::kQuarters, {from, until}, lines));
  } else {
    until = std::min(until, quarter + kQuarterSeconds);
    if (std::exchange(cached_quarter_, quarter) != quarter) {
      cached_.clear();
      ACCEL_TRY(Fetch(Grain::kMinutes, {quarter, quarter + kQuarterSeconds}, cached_));
    }
    std::ranges::copy_if(cached_, std::back_inserter(lines), [&](const BillLine& line) {
      return line.row.start_unix_s() >= from && line.row.start_unix_s() < until;
    });
  }
  for (BillLine& line : lines) {
    const int64_t start = line.row.start_unix_s();
    const Period shown =
        ShownPeriod({start, start + line.row.seconds()}, period, request_.history.by());
    line.row.set_start_unix_s(shown.start);
    line.row.set_seconds(shown.end - shown.start);
  }
  ACCEL_TRY(Unify(lines));
  return until;
}

absl::Status FleetBooks::Describe(Period range, bool from_start, accel::v1::History& out) {
  std::map<int64_t, std::vector<GapRow>> gaps;
  ACCEL_TRY(
      server_.Run("SELECT host, slot, start_unix_s, end_unix_s, cause FROM gaps WHERE end_unix_s > "
                  "$1 AND start_unix_s < $2",
                  {std::to_string(range.start), std::to_string(range.end)}, [&](const PgRow& row) {
                    (row.Number(1) < 0 ? hosts_[row.Number(0)].gaps : gaps[row.Number(0)])
                        .push_back({static_cast<uint32_t>(row.Number(1)), row.Number(2),
                                    row.Number(3), row.Text(4)});
                  }));
  for (const auto& [id, host] : hosts_) {
    host.scope.Describe(gaps[id], range, from_start, out);
    DescribeHost(host, range, out);
  }
  return absl::OkStatus();
}

}  // namespace accelstat
