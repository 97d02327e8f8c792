#include "tools/accelctl/history/query.h"

#include <fmt/ranges.h>

#include "proto/base/cli/moment.h"
#include "tools/accelctl/history/report_text.h"

namespace accelstat {

using accel::v1::HistoryRequest;

absl::StatusOr<std::string> ParseJobName(const std::string& text) {
  if (!Trim(text).empty()) return Printable(Trim(text));
  return Invalid("give a job's name or id; 'accelctl jobs' lists them");
}

std::string LateHostText(const accel::v1::LateHost& host, absl::TimeZone zone) {
  return fmt::format(
      "the host {} has {}", Printable(host.name()),
      host.complete_until_unix_s() == 0
          ? "not sent all of its history yet"
          : "reported only until " + FormatMoment(host.complete_until_unix_s(), zone));
}

void HistoryQuery::Declare(Options& options) {
  const auto moment = [](const std::string& text) -> absl::StatusOr<std::string> {
    ACCEL_TRY(ParseMoment(text, 0).status());
    return text;
  };
  const auto zone = [](const std::string& text) {
    return Lower(Trim(text)) == "local" ? LocalZone() : ParseZone(text);
  };
  options.Parsed("--since", "WHEN", since_, moment,
                 "A time ago (2h) or a date (2025-03, 2025-03-01, 2025-03-01T14:30+01:00)");
  options.Parsed("--until", "WHEN", until_, moment, "The same; not included");
  options.Parsed("--tz", "ZONE", zone_, zone,
                 "The zone of dates and periods: Europe/Berlin, +05:45 or local. Default: UTC");
  options.Text("--uid", "U|NAME", user_, "Only this user");
  options.Text("--prices", "FILE", prices_path_, "Add costs, by this price file");
  const auto add_state = [this](const std::string& path) {
    states_.push_back(path);
    return path.empty() ? Invalid("the value is empty") : absl::OkStatus();
  };
  options.Each("--state", "DIR|FILE", add_state,
               "Read a stopped daemon's state, a backup or a folder of backups, in place of asking "
               "the daemon; may be repeated");
  options.Parsed("--fleet", "URL", fleet_, ParseFleetUrl, "Or ask a fleet's server");
}

std::vector<std::string> HistoryQuery::inputs() const {
  std::vector<std::string> paths = StateFilesOf(states_);
  paths.push_back(prices_path_);
  return paths;
}

// Other hosts have users that this one lacks, or gives another uid. So their names are their own.
absl::Status HistoryQuery::ChooseUser() {
  const bool many_hosts = !fleet_.empty() || StateFilesOf(states_).size() > 1;
  if (many_hosts) ForgetLocalUserNames();
  if (user_.empty()) return absl::OkStatus();
  if (many_hosts && !ParseInteger<int64_t>(user_)) {
    request_.set_uid(0);
    return absl::OkStatus();
  }
  ACCEL_ASSIGN(const int32_t uid, ParseUid(std::exchange(user_, "")));
  request_.set_uid(uid);
  return absl::OkStatus();
}

// "2h" and "now" are counted from `now`.
absl::Status HistoryQuery::SetRange(int64_t now) {
  if (!since_.empty()) {
    ACCEL_ASSIGN(const int64_t since, ParseMoment(since_, now, zone_.rules));
    request_.set_since_unix_s(since);
  }
  if (until_.empty()) return absl::OkStatus();
  ACCEL_ASSIGN(const int64_t until, ParseMoment(until_, now, zone_.rules));
  request_.set_until_unix_s(until);
  if (request_.since_unix_s() < until) return absl::OkStatus();
  return Invalid("--since ({}) must be before --until ({})",
                 FormatMoment(request_.since_unix_s(), zone_.rules),
                 FormatMoment(until, zone_.rules));
}

absl::Status HistoryQuery::ChooseDevice(const accel::v1::DeviceList& list) {
  // A name that no served device has may be that of one in the state.
  const absl::Status found =
      globals_.device_name.empty() ? absl::OkStatus() : globals_.FindDevice(list);
  if (!absl::IsNotFound(found)) ACCEL_TRY(found);
  request_.set_all_devices(!globals_.device);
  for (const accel::v1::Device& device : list.devices()) {
    if (globals_.device.value_or(device.index()) != device.index()) continue;
    WarnIfStale(device);
    if (LacksTime(device) && device.health().status() == "ok") {
      Warn(fmt::format("accel{} gives no time; 'accelctl status' says why", device.index()));
    }
  }
  if (!list.store_problem().empty()) Warn(Printable(list.store_problem()));
  return absl::OkStatus();
}

absl::StatusOr<std::optional<int>> HistoryQuery::Open(const Globals& globals) {
  globals_ = globals;
  if (!states_.empty() && !globals.socket.empty())
    return WrongUsage("give --socket or --state, not both");
  if (!fleet_.empty() && !(states_.empty() && globals.socket.empty()))
    return WrongUsage("--fleet cannot go with --socket or --state");
  if (const absl::Status status = At("--uid", ChooseUser()); !status.ok())
    return WrongUsage(Message(status));
  // The daemon may keep a clock of its own. Wrong usage is told even if there is no daemon.
  absl::StatusOr<accel::v1::DeviceList> list = accel::v1::DeviceList();
  if (states_.empty() && fleet_.empty()) {
    absl::StatusOr<Client> client = globals.Connect();
    list = client.ok() ? client_.emplace(*std::move(client)).Devices() : client.status();
  }
  const absl::Status ranged =
      SetRange(list.ok() && list->has_clock_unix_s() ? list->clock_unix_s() : std::time(nullptr));
  if (!ranged.ok()) return WrongUsage(Message(ranged));
  if (!prices_path_.empty()) {
    ACCEL_ASSIGN(PriceList prices, ReadPrices(prices_path_, zone_.rules));
    *request_.mutable_prices() = prices_.emplace(std::move(prices)).prices;
  }
  ACCEL_TRY(list.status());
  if (client_) ACCEL_TRY(ChooseDevice(*list));
  if (!globals_.device) request_.set_device_id(globals_.device_name);
  if (!client_) {
    ACCEL_ASSIGN(saved_,
                 fleet_.empty() ? SavedHistory::OfStates(states_) : SavedHistory::OfFleet(fleet_));
  }
  request_.set_tz(zone_.name);
  return std::nullopt;
}

absl::Status HistoryQuery::Ask(const HistoryRequest& request, const OnHistoryPage& on_page) {
  if (!client_) return saved_.value().Ask({request, globals_.device, user_}, on_page);
  accel::v1::Request call;
  call.set_device(globals_.device_or_first());
  *call.mutable_history() = request;
  return client_->Stream(call, [&on_page](const accel::v1::Response& page) {
    on_page(page.history(), !page.more());
    return absl::OkStatus();
  });
}

absl::StatusOr<accel::v1::History> HistoryQuery::AskWhole(const HistoryRequest& request) {
  accel::v1::History whole;
  ACCEL_TRY(
      Ask(request, [&whole](const accel::v1::History& page, bool) { whole.MergeFrom(page); }));
  return whole;
}

std::vector<std::string> HistoryQuery::Caveats(const accel::v1::History& last,
                                               const accel::v1::HistoryRow& total,
                                               int most_gaps) const {
  constexpr int64_t kYearSeconds = int64_t{365} * 86'400;
  const absl::TimeZone zone = zone_.rules;
  std::vector<std::string> notes;
  const auto note_if_moved = [&](const char* option, int64_t asked, int64_t used) {
    if (asked == used) return;
    notes.push_back(
        fmt::format("{} moved from {} to {}, since the usage around it is stored as one sum",
                    option, FormatMoment(asked, zone), FormatMoment(used, zone)));
  };
  if (request_.has_since_unix_s()) {
    note_if_moved("--since", request_.since_unix_s(), last.since_unix_s());
  } else if (last.since_unix_s() < kYearSeconds) {
    notes.emplace_back(
        "usage without a date, such as a replay's starting totals, is listed under 1970");
  }
  if (request_.has_until_unix_s())
    note_if_moved("--until", request_.until_unix_s(), last.until_unix_s());
  if (last.coarse_rows() > 0) {
    notes.push_back(
        fmt::format("{} of the rows are not of a period that was asked for: older usage is stored "
                    "in longer sums, which cannot be split",
                    last.coarse_rows()));
  }
  // A bill names every such host, however many there are.
  for (const accel::v1::LateHost& host : last.late_hosts())
    notes.push_back(LateHostText(host, zone));
  for (const accel::v1::Recovery& recovery : last.recoveries())
    notes.push_back(RecoveryText(recovery, zone));
  for (int i = 0; i < std::min(last.gaps_size(), most_gaps); ++i)
    notes.push_back(GapText(last.gaps(i), zone));
  if (last.gaps_size() > most_gaps)
    notes.push_back(
        fmt::format("and {} more gaps; --json lists them all", last.gaps_size() - most_gaps));
  if (!last.polled().empty()) {
    notes.push_back(fmt::format(
        "short clients may be missing: the clients of {} were polled; 'accelctl status' says why",
        Printable(fmt::format("{}", fmt::join(last.polled(), ", ")))));
  }
  if (last.simulated_left_out())
    notes.emplace_back(
        "simulated usage is left out of a bill for real devices; --device simulated shows it");
  if (!prices_) return notes;
  if (total.unheld_time_us() > 0 && prices_->Charges(&accel::v1::Prices::Price::held_hour)) {
    notes.push_back(
        fmt::format("{} hours of busy time are from before the time held was recorded, and are "
                    "priced as held while busy",
                    Hours(total.unheld_time_us())));
  }
  if (total.time_us() > 0 && (total.energy_partial() || !total.has_energy_uj()) &&
      prices_->Charges(&accel::v1::Prices::Price::kwh)) {
    notes.emplace_back("some busy time had no meter, so its energy is not in the cost");
  }
  return notes;
}

}  // namespace accelstat
