#include "daemon/fleet/fleet_sender.h"

#include <spdlog/spdlog.h>

#include <random>

#include "daemon/bills/row.h"
#include "daemon/fleet/fleet_page.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr auto kServerPatience = std::chrono::minutes(2);
// The writer waits while a page is made, so a page is small.
constexpr size_t kRowsPerFleetPage = 1000;
constexpr int kQuartersPerPage = 96, kMostRefusals = 4;
// Months of them. A server that goes back further is sent everything.
constexpr int kKeptSendings = 50'000;
// The devices' first reports come one after another.
constexpr int64_t kStartSeconds = 60;

struct Standing {
  int64_t head = 0, pages = 0, reached_unix_us = 0;
  std::optional<int64_t> branched_unix_s;
};

// The sending without a token makes the state note its changes from now on.
absl::Status MarkAllUnsent(Sql& sql) {
  return sql.Script(R"sql(
INSERT INTO sendings VALUES(NULL, NULL);
WITH RECURSIVE used(start) AS (
  SELECT min(start_unix_s) / 900 * 900 FROM usage UNION ALL
  SELECT (SELECT min(start_unix_s) / 900 * 900 FROM usage WHERE start_unix_s >= start + 900)
  FROM used WHERE start IS NOT NULL)
REPLACE INTO quarters SELECT start, NULL FROM used WHERE start IS NOT NULL
UNION SELECT end_unix_s / 900 * 900, NULL FROM gaps;)sql");
}

// A quarter's minutes travel with its sum, with times that count from its start.
absl::Status AddQuarter(Sql& sql, RowNames& names, int64_t start, FleetPage& page) {
  std::map<RowKey, std::vector<UsageRow>> parts;
  ACCEL_TRY(ReadUsage(sql, start, start + kQuarterSeconds, [&](const UsageRow& row) {
    parts[{start, std::max(row.key.seconds, kQuarterSeconds), row.key.uid, row.key.job,
           row.key.slot}]
        .push_back(row);
  }));
  for (auto& [key, rows] : parts) {
    BillLine line;
    accel::v1::History minutes;
    for (UsageRow& row : rows) {
      line.sum += row.sum;
      if (rows.size() == 1 && row.key == key) continue;
      row.sum.first_unix_s -= start;
      row.sum.last_unix_s -= start;
      accel::v1::HistoryRow& minute = *minutes.add_rows();
      SetFigures(row.sum, minute);
      minute.set_start_unix_s(row.key.start_unix_s - start);
      minute.set_seconds(row.key.seconds);
    }
    ACCEL_ASSIGN(const Whose whose, names.Of(key));
    whose.Name({.admin = true}, line);
    line.row.set_start_unix_s(start);
    line.row.set_seconds(key.seconds);
    page.AddRow(key.slot, whose.account->uid, line, minutes);
  }
  return absl::OkStatus();
}

// Fills a page with the oldest unsent quarters of one era. Returns whether none is left.
absl::StatusOr<bool> FillPage(Sql& sql, const std::vector<Era>& eras, int64_t token,
                              FleetPage& page) {
  ACCEL_ASSIGN(const auto sending,
               sql.Number("INSERT INTO sendings VALUES(NULL, ?) RETURNING id", {token}));
  ACCEL_TRY(sql.Run("DELETE FROM sendings WHERE id < ?", {sending.value_or(0) - kKeptSendings}));
  constexpr std::string_view kOldest =
      "SELECT min(start_unix_s) FROM quarters INDEXED BY unsent_quarters WHERE sending IS NULL";
  ACCEL_ASSIGN(auto quarter, sql.Number(kOldest));
  if (!quarter) return true;
  const Era& era = EraAt(eras, *quarter);
  Sql* const part = &sql;
  RowNames names({&part, 1}, sql, eras);
  const int64_t first = *quarter;
  for (int count = 0; quarter && *quarter < era.until_unix_s && count < kQuartersPerPage &&
                      page.rows() < kRowsPerFleetPage;
       ++count) {
    // An era whose id is lost has been sent under that id, or its host is named as late.
    if (!era.uuid.empty()) ACCEL_TRY(AddQuarter(sql, names, *quarter, page));
    ACCEL_TRY(sql.Run("UPDATE quarters SET sending = ? WHERE start_unix_s = ?",
                      {sending.value_or(0), *quarter}));
    ACCEL_ASSIGN(quarter, sql.Number(kOldest));
  }
  if (era.uuid.empty()) return !quarter;
  if (&era != &eras.back()) page.SetEarlierEra(EraJson(eras, era));
  ACCEL_TRY(sql.Run("SELECT * FROM gaps WHERE end_unix_s >= ? AND end_unix_s < ?",
                    {first, std::min(quarter.value_or(INT64_MAX), era.until_unix_s)},
                    [&page](const SqlRow& row) {
                      page.AddGap({static_cast<uint32_t>(row.Number(0)), row.Number(1),
                                   row.Number(2), PrintableWithin(row.Bytes(3), kMaxLabelBytes)});
                      return absl::OkStatus();
                    }));
  return !quarter;
}

absl::StatusOr<Standing> SayHello(Postgres& server, const std::vector<Era>& eras) {
  Standing standing;
  ACCEL_TRY(server.Run("SELECT * FROM accelstat.hello($1)", {JsonText(EraJson(eras, eras.back()))},
                       [&standing](const PgRow& row) {
                         standing = {row.Number(0), row.Number(1), row.Number(2), row.Optional(3)};
                       }));
  return standing;
}

// A start from an older state charges a real counter's growth since that state once more. If the
// server already has some of that time, this gives the moment up to which usage must not count.
absl::StatusOr<std::optional<int64_t>> DoubtedUntil(Sql& sql, int64_t reached_unix_us) {
  ACCEL_ASSIGN(
      const auto to_us,
      sql.Number("SELECT max(to_unix_us) FROM starts WHERE from_unix_us < ?1 AND to_unix_us > ?1",
                 {reached_unix_us}));
  if (!to_us) return std::nullopt;
  return QuarterUp(*to_us / kUsPerSecond + kStartSeconds);
}

}  // namespace

// Leaves `head_` unset if the state has taken a new id.
absl::Status FleetSender::CatchUp(Postgres& server) {
  std::vector<Era> eras;
  ACCEL_TRY(history_->Change([&eras](Sql& sql) -> absl::Status {
    ACCEL_ASSIGN(eras, ReadEras(sql));
    return eras.back().uuid.empty() ? BeginEra(sql, {eras.back().name, eras.back().cluster})
                                    : absl::OkStatus();
  }));
  if (eras.back().uuid.empty()) return absl::OkStatus();
  ACCEL_ASSIGN(const Standing standing, SayHello(server, eras));
  bool known = false, has_twin = false;
  std::optional<int64_t> doubted, taken_us;
  ACCEL_TRY(history_->Change([&](Sql& sql) -> absl::Status {
    ACCEL_ASSIGN(const auto sending,
                 sql.Number("SELECT id FROM sendings WHERE token = ? ORDER BY id DESC LIMIT 1",
                            {standing.head}));
    known = sending.has_value();
    if (sending) return sql.Run("UPDATE quarters SET sending = NULL WHERE sending > ?", {*sending});
    has_twin = pages_ && standing.pages > *pages_;
    if (has_twin)
      return BeginEra(
          sql, {eras.back().name, eras.back().cluster},
          std::min(standing.branched_unix_s.value_or(INT64_MAX), reached_unix_us_ / kUsPerSecond));
    ACCEL_ASSIGN(doubted, DoubtedUntil(sql, standing.reached_unix_us));
    ACCEL_ASSIGN(taken_us, sql.Number("SELECT from_unix_us FROM starts ORDER BY rowid DESC"));
    return MarkAllUnsent(sql);
  }));
  pages_.reset();
  if (has_twin) {
    spdlog::warn(
        "another daemon sends a copy of this state under the name {}; going on with a new id",
        eras.back().name);
    return absl::OkStatus();
  }
  if (!known && (standing.head != 0 || doubted)) {
    spdlog::warn(
        "the fleet's server has usage of this host that its state lacks, as after a restore");
    ACCEL_TRY(server.Run("SELECT accelstat.branch($1, $2, $3)",
                         {eras.back().uuid, std::to_string(taken_us.value_or(0) / kUsPerSecond),
                          std::to_string(doubted.value_or(0))}));
  }
  head_ = standing.head;
  return absl::OkStatus();
}

absl::Status FleetSender::Send(const BillScope& devices, int64_t complete_unix_s,
                               const std::function<bool()>& go_on) {
  ACCEL_ASSIGN(const auto server, Postgres::Connect(url_, kServerPatience));
  std::random_device random;
  for (int tries = 0; go_on();) {
    if (!head_) {
      if (++tries > kMostRefusals)
        return absl::AbortedError("the fleet's server refuses this host's pages");
      ACCEL_TRY(CatchUp(*server));
      continue;
    }
    // Until the answer has come, the server's token is unknown.
    const int64_t previous = *std::exchange(head_, std::nullopt);
    const int64_t token = int64_t{random() >> 1} << 32 | random() | 1;
    std::optional<FleetPage> page;
    bool is_last = false;
    int64_t reached_unix_us = 0;
    ACCEL_TRY(history_->Change([&](Sql& sql) -> absl::Status {
      // A state that was written anew has forgotten what it had sent.
      ACCEL_ASSIGN(const auto noted, sql.Number("SELECT max(id) FROM sendings"));
      if (!noted) return absl::OkStatus();
      ACCEL_ASSIGN(const std::vector<Era> eras, ReadEras(sql));
      ACCEL_ASSIGN(const DeviceRecords records, ReadRecords(sql));
      reached_unix_us = CoveredUntilUs(records);
      // A device may have come since the loop listed them.
      BillScope all = devices;
      all.devices.merge(BillScope::Of(records, devices.now).devices);
      page.emplace(eras.back().uuid, previous, token, all, reached_unix_us);
      ACCEL_ASSIGN(is_last, FillPage(sql, eras, token, *page));
      return absl::OkStatus();
    }));
    if (!page) continue;
    if (is_last) page->SetComplete(complete_unix_s);
    ACCEL_ASSIGN(const auto pages, page->Send(*server));
    if (!pages) continue;
    head_ = token;
    pages_ = pages;
    reached_unix_us_ = reached_unix_us;
    if (is_last) break;
  }
  return absl::OkStatus();
}

}  // namespace accelstat
