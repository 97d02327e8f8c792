#include "daemon/fleet/fleet_page.h"

#include <absl/strings/escaping.h>

#include "proto/formats/json_null.h"

namespace accelstat {
namespace {

JsonValue DeviceJson(uint32_t slot, const DeviceFacts& device) {
  JsonValue json = {{"slot", slot},
                    {"name", device.about.name()},
                    {"model", device.about.model()},
                    {"since_unix_s", device.since_unix_s}};
  if (device.index) json["index"] = *device.index;
  if (device.about.has_memory_bytes())
    json["memory_bytes"] = std::min<uint64_t>(device.about.memory_bytes(), INT64_MAX);
  if (device.polled) {
    json["polled_since_unix_s"] = device.polled->start;
    json["polled_until_unix_s"] = device.polled->end;
  }
  if (device.unread) {
    json["unread_unix_s"] = device.unread->start_unix_s;
    json["unread_cause"] = device.unread->cause;
  }
  return json;
}

}  // namespace

JsonValue EraJson(const std::vector<Era>& eras, const Era& era) {
  return {{"uuid", era.uuid},
          {"name", era.name},
          {"parent", TextOrNull(&era == eras.data() ? "" : std::prev(&era)->uuid)},
          {"since", era.since_unix_s},
          {"shared", era.shared_unix_s},
          {"until",
           &era == &eras.back() ? JsonValue() : JsonValue(std::next(&era)->shared_unix_s - 1)}};
}

FleetPage::FleetPage(const std::string& uuid, int64_t previous, int64_t token,
                     const BillScope& devices, int64_t reached_unix_us)
    : json_({{"uuid", uuid},
             {"previous", previous},
             {"token", token},
             {"reached", reached_unix_us}}) {
  for (const char* list : {"devices", "payers", "jobs"}) json_[list] = JsonValue::array();
  for (const auto& [slot, device] : devices.devices) {
    JsonValue& json = json_["devices"].emplace_back(DeviceJson(slot, device));
    for (auto held = devices.holding.lower_bound({slot, {INT32_MIN}});
         held != devices.holding.end() && held->first == slot; ++held) {
      json["holding"].push_back(HolderText(held->second.uid, held->second.job));
    }
  }
}

size_t FleetPage::PlaceOf(const char* list, JsonValue texts) {
  const auto [place, added] = places_.try_emplace(JsonText(texts), json_[list].size() + 1);
  if (added) json_[list].push_back(std::move(texts));
  return place->second;
}

void FleetPage::AddRow(uint32_t slot, int32_t process_uid, const BillLine& line,
                       const accel::v1::History& minutes) {
  const accel::v1::HistoryRow& row = line.row;
  // Nobody's usage has rows of its own in every bill, so its job is a part of its payer.
  const size_t payer = PlaceOf(
      "payers", {row.uid(), TextOrNull(row.user()), TextOrNull(row.group()),
                 TextOrNull(row.account()), TextOrNull(row.namespace_name()), OrNull(line.cluster),
                 TextOrNull(row.uid() == kNobodyUid ? row.job() : "")});
  const size_t job =
      PlaceOf("jobs", {process_uid, row.job(), TextOrNull(row.job_id()), TextOrNull(row.name())});
  const Sum& sum = line.sum;
  const Amount& amount = sum.amount;
  fmt::format_to(std::back_inserter(parts_),
                 R"x({}"({},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{})")x",
                 rows_++ > 0 ? "," : "", row.start_unix_s(), slot, payer, job, amount.time_us,
                 amount.energy_uj, amount.held_us, amount.held_share_us, amount.memory_mib_s,
                 sum.unheld_time_us, amount.peak_memory_bytes, sum.first_unix_s, sum.last_unix_s,
                 row.seconds(), static_cast<int>(sum.time_basis), sum.metered, sum.unmetered,
                 absl::BytesToHexString(minutes.SerializeAsString()));
}

void FleetPage::AddGap(const GapRow& gap, bool of_all_devices) {
  json_["gaps"].push_back({{"slot", of_all_devices ? -1 : int64_t{gap.slot}},
                           {"start", gap.start_unix_s},
                           {"until", gap.end_unix_s},
                           {"cause", gap.cause}});
}

absl::StatusOr<std::optional<int64_t>> FleetPage::Send(Postgres& server) const {
  return server.Number("SELECT accelstat.send($1, $2)", {JsonText(json_), "{" + parts_ + "}"});
}

}  // namespace accelstat
