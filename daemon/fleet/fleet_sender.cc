#include "daemon/fleet/fleet_sender.h"

#include <spdlog/spdlog.h>

#include <random>

#include "daemon/bills/row.h"
#include "daemon/fleet/fleet_page.h"
#include "daemon/store/slots.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr auto kServerPatience = std::chrono::minutes(2);
// The writer waits while a page is made, so a page is small.
constexpr size_t kRowsPerFleetPage = 1000;
constexpr int kQuartersPerPage = 96, kMostRefusals = 4;
// Months of them. A server that goes back further is sent everything.
constexpr int kKeptSendings = 50'000;

// Where an id stands on the server.
struct Standing {
  int64_t head = 0, heard_unix_us = 0, reached_unix_us = 0;
  std::optional<int64_t> branched_unix_s;
  std::optional<uint64_t> boot_id;  // Of another id.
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
    if (!era.uuid.empty()) ACCEL_TRY(AddQuarter(sql, names, *quarter, page));
    ACCEL_TRY(sql.Run("UPDATE quarters SET sending = ? WHERE start_unix_s = ?",
                      {sending.value_or(0), *quarter}));
    ACCEL_ASSIGN(quarter, sql.Number(kOldest));
  }
  const int64_t until = std::min(quarter.value_or(INT64_MAX), era.until_unix_s);
  // The server may have this era's usage under the id that was lost, so it only learns of the
  // doubt.
  if (era.uuid.empty()) page.AddGap({0, first, until, gap::kDamaged}, true);
  if (&era != &eras.back() && !era.uuid.empty()) page.SetEarlierEra(EraJson(eras, era));
  ACCEL_TRY(sql.Run("SELECT * FROM gaps WHERE end_unix_s >= ? AND end_unix_s < ?", {first, until},
                    [&page](const SqlRow& row) {
                      page.AddGap({static_cast<uint32_t>(row.Number(0)), row.Number(1),
                                   row.Number(2), PrintableWithin(row.Bytes(3), kMaxLabelBytes)});
                      return absl::OkStatus();
                    }));
  return !quarter;
}

// This state's own id is first.
absl::StatusOr<std::vector<Standing>> SayHello(Postgres& server, const std::vector<Era>& eras,
                                               const std::set<int64_t>& boots,
                                               const BillScope& devices) {
  JsonValue real_devices = JsonValue::array();
  for (const auto& [slot, device] : devices.devices) {
    if (IsRealSlot(slot)) real_devices.push_back(device.about.name());
  }
  std::vector<Standing> all;
  ACCEL_TRY(server.Run(
      "SELECT * FROM accelstat.hello($1, $2, ARRAY(SELECT jsonb_array_elements_text($3)))",
      {JsonText(EraJson(eras, eras.back())), PgArray(boots), JsonText(real_devices)},
      [&all](const PgRow& row) {
        all.push_back(
            {row.Number(0), row.Number(1), row.Number(2), row.Optional(3), row.Optional(4)});
      }));
  if (all.empty()) return absl::InternalError("the fleet's server did not answer hello");
  return all;
}

absl::StatusOr<std::optional<int64_t>> SendingOf(Sql& sql, int64_t token) {
  return sql.Number("SELECT id FROM sendings WHERE token = ? ORDER BY id DESC LIMIT 1", {token});
}

// The ranges of Unix seconds in which this state may repeat what other copies of it have sent.
absl::StatusOr<std::vector<std::string>> RepeatedRanges(Sql& sql,
                                                        const std::vector<Standing>& all) {
  std::vector<std::string> ranges;
  for (const Standing& one : all) {
    ACCEL_ASSIGN(const auto is_ours, SendingOf(sql, one.head));
    if (is_ours) continue;
    ACCEL_ASSIGN(const auto time, RepeatedTime(sql, one.reached_unix_us, one.boot_id));
    if (time)
      ranges.push_back(
          fmt::format("[{},{})", time->start_us / kUsPerSecond, time->end_us / kUsPerSecond));
  }
  return ranges;
}

}  // namespace

// Leaves `head_` unset if the state has taken a new id.
absl::Status FleetSender::CatchUp(Postgres& server, const BillScope& devices) {
  std::vector<Era> eras;
  std::set<int64_t> boots;
  ACCEL_TRY(history_->Change([&](Sql& sql) -> absl::Status {
    ACCEL_ASSIGN(eras, ReadEras(sql));
    if (eras.back().uuid.empty()) return BeginEra(sql, {eras.back().name, eras.back().cluster});
    return sql.Run("SELECT DISTINCT boot FROM starts", {}, [&boots](const SqlRow& row) {
      boots.insert(row.Number(0));
      return absl::OkStatus();
    });
  }));
  const Era& era = eras.back();
  if (era.uuid.empty()) return absl::OkStatus();
  ACCEL_ASSIGN(const std::vector<Standing> all, SayHello(server, eras, boots, devices));
  const Standing& own = all.front();
  std::optional<int64_t> sending;
  bool has_twin = false;
  std::vector<std::string> repeated;
  DeviceStart start;
  ACCEL_TRY(history_->Change([&](Sql& sql) -> absl::Status {
    ACCEL_ASSIGN(sending, SendingOf(sql, own.head));
    has_twin = !sending && heard_unix_us_ && own.heard_unix_us > *heard_unix_us_;
    if (has_twin) {
      return BeginEra(
          sql, {era.name, era.cluster},
          std::min(own.branched_unix_s.value_or(INT64_MAX), reached_unix_us_ / kUsPerSecond));
    }
    ACCEL_ASSIGN(repeated, RepeatedRanges(sql, all));
    ACCEL_ASSIGN(start, LastStart(sql));
    return sending ? sql.Run("UPDATE quarters SET sending = NULL WHERE sending > ?", {*sending})
                   : MarkAllUnsent(sql);
  }));
  heard_unix_us_.reset();
  if (has_twin) {
    spdlog::warn("another daemon sends a copy of this state as {}; going on with a new id",
                 era.name);
    return absl::OkStatus();
  }
  if (!sending && own.head != 0) {
    spdlog::warn(
        "the fleet's server has usage of this host that its state lacks, as after a restore");
    repeated.emplace_back("empty");
  }
  for (const std::string& range : repeated) {
    ACCEL_TRY(server.Run("SELECT accelstat.branch($1, $2, $3)",
                         {era.uuid, std::to_string(start.time.start_us / kUsPerSecond), range}));
  }
  head_ = own.head;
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
      ACCEL_TRY(CatchUp(*server, devices));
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
      ACCEL_ASSIGN(const DeviceStart start, LastStart(sql));
      page->SetBoot(start.boot_id);
      ACCEL_ASSIGN(is_last, FillPage(sql, eras, token, *page));
      return absl::OkStatus();
    }));
    if (!page) continue;
    if (is_last) page->SetComplete(complete_unix_s);
    ACCEL_ASSIGN(const auto heard, page->Send(*server));
    if (!heard) continue;
    head_ = token;
    heard_unix_us_ = heard;
    reached_unix_us_ = reached_unix_us;
    if (is_last) break;
  }
  return absl::OkStatus();
}

}  // namespace accelstat
