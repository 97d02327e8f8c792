#include "tools/accelctl/snoop/snoop_text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "accel/v1/accel.pb.h"
#include "proto/base/text.h"
#include "proto/base/time.h"
#include "proto/formats/json.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

// By snoop_kind.
constexpr const char* kEventNames[] = {
    "job", "mailbox", "read", "buffer_accepted", "buffer_rejected", "allocate", "free"};
constexpr const char* kHistogramKeys[] = {"jobs", "mailbox", "reads"};
constexpr const char* kHistogramTitles[] = {"Jobs", "Mailbox round trips", "File reads"};

uint64_t SlotStart(size_t slot) { return slot == 0 ? 0 : uint64_t{1} << slot; }
uint64_t SlotEnd(size_t slot) { return UINT64_MAX >> (SNOOP_SLOTS - 1 - slot); }
std::string Duration(uint64_t ns) { return FormatDurationNs(static_cast<double>(ns)); }

std::string Whose(uint32_t uid) {
  if (uid == SNOOP_NO_UID) return "";
  const std::string name = Printable(UserName(uid));
  return fmt::format(" of uid {}{}", uid, name.empty() ? "" : " (" + name + ")");
}

std::string Bars(const snoop_histogram& histogram) {
  constexpr uint64_t kWidth = 40;
  const uint64_t most = *std::max_element(histogram.slots, histogram.slots + SNOOP_SLOTS);
  Table table("rrrl", {"FROM", "TO", "COUNT", ""});
  uint64_t shown = 0;
  for (size_t slot = 0; slot < SNOOP_SLOTS && shown < histogram.count && most > 0; ++slot) {
    const uint64_t count = histogram.slots[slot];
    shown += count;
    if (shown == 0) continue;
    table.Add({Duration(SlotStart(slot)), Duration(SlotEnd(slot)), std::to_string(count),
               std::string((count * kWidth + most - 1) / most, '#')});
  }
  return table.Text();
}

// What is particular to the event's kind.
JsonValue Details(const snoop_event& event) {
  const auto& [a, b, c] = event.values;
  switch (event.kind) {
    case SNOOP_JOB:
      return {{"id", a}, {"status", absl::StatusCodeToString(static_cast<absl::StatusCode>(b))}};
    case SNOOP_MAILBOX:
      return {{"seq", a}, {"command", b}, {"answer", c}};
    case SNOOP_READ:
      return {{"file", Printable({event.name, strnlen(event.name, sizeof(event.name))})},
              {"bytes", a}};
    case SNOOP_ACCEPTED:
      return {{"device", a}, {"records", b}, {"version", c}};
    case SNOOP_REJECTED:
      return {{"device", a}, {"fault", b}};
    default:
      return {
          {"type", accel::v1::BufferType_Name(static_cast<int>(a))}, {"address", b}, {"bytes", c}};
  }
}

}  // namespace

std::string HistogramsText(const std::vector<Latencies>& all) {
  std::vector<std::string> parts;
  for (const uint32_t kind : {SNOOP_JOB, SNOOP_MAILBOX, SNOOP_READ}) {
    const size_t before = parts.size();
    for (const auto& [key, histogram] : all) {
      if (key.kind != kind || histogram.count == 0) continue;
      parts.push_back(fmt::format("{}{}: {}, mean {}\n{}", kHistogramTitles[kind], Whose(key.uid),
                                  histogram.count, Duration(histogram.sum_ns / histogram.count),
                                  Bars(histogram)));
    }
    if (parts.size() == before) parts.push_back(fmt::format("{}: none\n", kHistogramTitles[kind]));
  }
  return fmt::format("{}", fmt::join(parts, "\n"));
}

std::string HistogramsJson(const std::vector<Latencies>& all, uint64_t duration_ns,
                           uint64_t dropped) {
  JsonValue json = {{"duration_ns", duration_ns}, {"dropped", dropped}};
  for (const char* key : kHistogramKeys) json[key] = JsonValue::array();
  for (const auto& [key, histogram] : all) {
    JsonValue& row = json[kHistogramKeys[key.kind]].emplace_back();
    if (key.uid != SNOOP_NO_UID) row["uid"] = key.uid;
    row["count"] = histogram.count;
    row["sum_ns"] = histogram.sum_ns;
    JsonValue& buckets = row["buckets"] = JsonValue::array();
    for (size_t slot = 0; slot < SNOOP_SLOTS; ++slot) {
      if (histogram.slots[slot] == 0) continue;
      buckets.push_back({{"min_ns", SlotStart(slot)},
                         {"max_ns", SlotEnd(slot)},
                         {"count", histogram.slots[slot]}});
    }
  }
  return JsonText(json) + "\n";
}

std::string EventText(const snoop_event& event, uint64_t start_ns) {
  std::string line = fmt::format("{:.6f}s {}", static_cast<double>(event.time_ns - start_ns) / 1e9,
                                 kEventNames[event.kind]);
  if (event.uid != SNOOP_NO_UID) line += fmt::format(" uid={}", event.uid);
  const JsonValue details = Details(event);
  for (const auto& field : details.items()) {
    const JsonValue& value = field.value();
    line += fmt::format(" {}={}", field.key(),
                        value.is_string() ? value.get<std::string>() : JsonText(value));
  }
  if (event.kind <= SNOOP_READ) line += " in " + Duration(event.latency_ns);
  return line + "\n";
}

std::string EventJson(const snoop_event& event, uint64_t start_ns) {
  JsonValue json = {{"event", kEventNames[event.kind]}, {"time_ns", event.time_ns - start_ns}};
  if (event.uid != SNOOP_NO_UID) json["uid"] = event.uid;
  json.update(Details(event));
  if (event.kind <= SNOOP_READ) json["latency_ns"] = event.latency_ns;
  return JsonText(json) + "\n";
}

}  // namespace accelstat
