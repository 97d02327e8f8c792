#include "proto/probes/metadata.h"

#include <set>

#include "proto/probes/json_fields.h"

namespace accelstat::ct {
namespace {

constexpr size_t kMaxMetadataBytes = 1 << 20;
constexpr const char* kLegacyKey = "counter_metadata";

using CounterPlace = std::array<std::optional<uint32_t>, 3>;

// The legacy form has neither channel nor event, so they follow from each counter's metric set.
std::map<CounterPlace, std::string> LegacySets(const nlohmann::json& block) {
  std::map<CounterPlace, std::string> sets;
  const auto entries = block.find(kLegacyKey);
  if (entries == block.end()) return sets;
  for (const nlohmann::json& entry : *entries) {
    sets[{NumberField(entry, "column"), NumberField(entry, "row"), NumberField(entry, "counter")}] =
        TextField(entry, "metric_set");
  }
  return sets;
}

std::optional<Counter> CounterOf(const nlohmann::json& entry,
                                 const std::map<CounterPlace, std::string>& sets) {
  const auto column = NumberField(entry, "col"), row = NumberField(entry, "row");
  const auto number = NumberField(entry, "ctr");
  if (!column || !row || !number) return std::nullopt;
  Counter counter{*column,
                  *row,
                  *number,
                  0,
                  TextField(entry, entry.contains("mod") ? "mod" : "module"),
                  {},
                  TextField(entry, "event")};
  const std::string direction = TextField(entry, "dir");
  if (*row == 0 && direction.starts_with('i')) counter.direction = Counter::Direction::kIn;
  if (*row == 0 && direction.starts_with('o')) counter.direction = Counter::Direction::kOut;

  const auto found = sets.find({column, row, number});
  const std::string set = found == sets.end() ? "" : found->second;
  const bool peak = set.starts_with("peak"), detailed = set.starts_with("detailed");
  const uint32_t usual_channel = peak ? *number / 2 : *number % 2;
  counter.channel = NumberField(entry, "ch").value_or(detailed ? 0 : usual_channel);
  if (counter.event.empty() && counter.direction != Counter::Direction::kNone)
    counter.event = (peak && *number % 2 == 1) || (detailed && *number > 0) ? "s" : "r";
  if (counter.event == "r") counter.event = "running";
  if (counter.event == "s") counter.event = "stalled";
  return counter;
}

}  // namespace

absl::StatusOr<CounterGroups> ParseMetadata(const Script& script) {
  CounterGroups groups;
  if (script.metadata_line == 0) return groups;
  const std::string place =
      fmt::format("{}:{}: COUNTER_METADATA", script.name, script.metadata_line);
  if (script.metadata.size() > kMaxMetadataBytes)
    return Invalid("{} is at most {} bytes", place, kMaxMetadataBytes);
  const absl::StatusOr<nlohmann::json> block = ParseJson(script.metadata);
  if (!block.ok()) return At(place, block.status());
  if (!block->is_object()) return Invalid("{} is not a JSON object", place);
  const auto sets = LegacySets(*block);
  for (const auto& item : block->items()) {
    if (item.key() == kLegacyKey) continue;
    if (!item.value().is_array())
      return Invalid("{}: group {} is not an array", place, Quote(item.key()));
    std::vector<Counter>& group = groups[item.key()];
    for (const nlohmann::json& entry : item.value()) {
      std::optional<Counter> counter = CounterOf(entry, sets);
      if (!counter) {
        return Invalid("{}: entry {} of group {} needs col, row and ctr", place, group.size(),
                       Quote(item.key()));
      }
      group.push_back(*std::move(counter));
    }
  }
  return groups;
}

}  // namespace accelstat::ct
