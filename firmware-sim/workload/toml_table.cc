#include "firmware-sim/workload/toml_table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "proto/base/size.h"
#include "proto/base/text.h"
#include "proto/base/text_decoder.h"
#include "proto/base/time.h"

namespace accelstat {
namespace {

constexpr size_t kMaxTomlDepth = 8;
constexpr size_t kMaxDottedKeys = 1000;  // The parser's time is quadratic in these.
// Of keys, and of list items. Each takes over 100 bytes when parsed, and can take 2 in the file.
constexpr size_t kMaxTomlItems = 1'000'000;

std::string TomlPlace(std::string_view file, const toml::source_region& source) {
  return fmt::format("{}:{}:{}", Printable(file), source.begin.line, source.begin.column);
}

// The offset of the last character of the string that opens at `at`.
size_t EndOfTomlString(std::string_view text, size_t at) {
  const char quote = text[at];
  const std::string triple(3, quote);
  const bool multiline = text.substr(at).starts_with(triple);
  for (at += multiline ? 3 : 1; at < text.size(); ++at) {
    if (quote == '"' && text[at] == '\\') {
      ++at;
    } else if (multiline && text.substr(at).starts_with(triple)) {
      return std::min(text.find_first_not_of(quote, at), text.size()) - 1;
    } else if (!multiline && (text[at] == quote || text[at] == '\n')) {
      return at;
    }
  }
  return text.size();
}

// toml++ recurses once for each part of a dotted key, with no limit of its own.
absl::Status CheckTomlShape(std::string_view text, std::string_view file, size_t max_tables) {
  size_t depth = 0, dots = 0, dotted_keys = 0, tables = 0, keys = 0, items = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || c == '\'') {
      at = EndOfTomlString(text, at);
      continue;
    }
    if (c == '#') {
      at = std::min(text.find('\n', at), text.size()) - 1;
      continue;
    }
    if (c == '[' || c == '{') ++depth;
    if (c == '{' || (c == '[' && depth == 1)) ++tables;
    if ((c == ']' || c == '}') && depth > 0) --depth;
    if (c == '=') ++keys;
    if (c == ',' || c == '[') ++items;
    if (c == '.') ++dots;
    if ((c == '=' || c == ']') && dots > 0) ++dotted_keys;
    if (c == '=' || c == ']' || c == ',' || c == '\n') dots = 0;

    const auto past_limit = [&](size_t limit, std::string_view what) {
      const std::string_view before = text.substr(0, at);
      return Invalid("{}:{}:{}: more than the limit of {} {}", Printable(file),
                     std::ranges::count(before, '\n') + 1, at - before.rfind('\n'), limit, what);
    };
    if (std::max(depth, dots) > kMaxTomlDepth) return past_limit(kMaxTomlDepth, "nested levels");
    if (dotted_keys > kMaxDottedKeys) return past_limit(kMaxDottedKeys, "dotted keys");
    if (tables > max_tables) return past_limit(max_tables, "tables");
    if (keys > kMaxTomlItems) return past_limit(kMaxTomlItems, "keys");
    if (items > kMaxTomlItems) return past_limit(kMaxTomlItems, "list items");
  }
  return absl::OkStatus();
}

std::string DescribeTomlValue(const toml::node& node) {
  if (const auto* text = node.as_string()) return "the string " + Quote(text->get());
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  return node.is_table() ? "a table" : node.is_array() ? "an array" : "a date or time of day";
}

std::optional<double> TomlNumber(const toml::node& node) {
  if (const auto* integer = node.as_integer()) return static_cast<double>(integer->get());
  return node.value_exact<double>();
}

}  // namespace

absl::StatusOr<toml::table> ParseToml(std::string_view bytes, std::string_view file,
                                      size_t max_tables) {
  ACCEL_ASSIGN(const std::string text, DecodeText(bytes, file));
  ACCEL_TRY(CheckTomlShape(text, file, max_tables));
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const std::string_view why = error.description();
    // Most often a time or a name that lacks its quotes.
    const bool in_value = why.find("value") != why.npos || why.find("boolean") != why.npos ||
                          why.find("floating") != why.npos || why.find("integer") != why.npos;
    return Invalid("{}: {}{}", TomlPlace(file, error.source()), Printable(why),
                   in_value ? " (times and names need quotes, as in \"10ms\")" : "");
  }
}

std::string TomlTable::Place(std::string_view key) const {
  const toml::node* node = table_->get(key);
  return TomlPlace(file_, node != nullptr ? node->source() : table_->source());
}

std::nullopt_t TomlTable::Fail(std::string_view key, std::string_view message) {
  if (ok()) *status_ = Invalid("{}: {}: {}", Place(key), key, message);
  return std::nullopt;
}

std::nullopt_t TomlTable::WrongType(std::string_view key, std::string_view expected) {
  return Fail(key,
              fmt::format("expected {}, found {}", expected, DescribeTomlValue(*table_->get(key))));
}

void TomlTable::AllowOnly(const std::vector<std::string_view>& keys) {
  for (const auto& [key, value] : *table_) {
    if (!ok() || std::ranges::count(keys, key.str()) > 0) continue;
    *status_ = Invalid("{}: unknown key {}; {}", TomlPlace(file_, key.source()), Quote(key.str()),
                       Suggest(key.str(), keys));
  }
}

void TomlTable::Require(std::string_view key, std::string_view example) {
  if (!Has(key)) Fail(key, fmt::format("missing; add a line such as {} = {}", key, example));
}

std::optional<int64_t> TomlTable::WideInteger(std::string_view key, int64_t min, int64_t max) {
  if (!Has(key)) return std::nullopt;
  const std::optional<int64_t> value = table_->get(key)->value_exact<int64_t>();
  if (value && *value >= min && *value <= max) return value;
  return WrongType(key, fmt::format("an integer from {} to {}", min, max));
}

std::optional<double> TomlTable::Real(std::string_view key, double min, double max) {
  if (!Has(key)) return std::nullopt;
  const std::optional<double> value = TomlNumber(*table_->get(key));
  if (value && *value >= min && *value <= max) return value;
  return WrongType(key, fmt::format("a number from {} to {}", min, max));
}

std::optional<std::string> TomlTable::String(std::string_view key) {
  if (!Has(key)) return std::nullopt;
  std::optional<std::string> value = table_->get(key)->value_exact<std::string>();
  if (value && !value->empty() && value->find('\0') == std::string::npos) return value;
  return WrongType(key, "a name in quotes");
}

std::optional<std::string> TomlTable::Date(std::string_view key) {
  std::ostringstream text;
  if (const auto* date = table_->get_as<toml::date>(key)) text << *date;
  if (const auto* moment = table_->get_as<toml::date_time>(key)) text << *moment;
  if (!text.str().empty()) return text.str();
  return !Has(key) || table_->get(key)->is_string() ? String(key)
                                                    : WrongType(key, "a date, such as 2026-01-01");
}

std::optional<std::string> TomlTable::Word(std::string_view key) {
  if (const auto* integer = table_->get_as<int64_t>(key)) return std::to_string(integer->get());
  return String(key);
}

std::optional<uint64_t> TomlTable::Bytes(std::string_view key, uint64_t min, uint64_t max) {
  if (!table_->get_as<std::string>(key))
    return Integer<uint64_t>(key, static_cast<int64_t>(min), static_cast<int64_t>(max));
  const absl::StatusOr<uint64_t> bytes = ParseBytesWithin(String(key).value_or(""), min, max);
  if (!bytes.ok()) return Fail(key, Message(bytes.status()));
  return *bytes;
}

std::optional<uint32_t> TomlTable::Khz(std::string_view key) {
  if (!table_->get_as<std::string>(key)) return Integer<uint32_t>(key, kLeastKhz, kMostKhz);
  const std::optional<uint32_t> khz = ParseKhz(String(key).value_or(""));
  return khz ? khz : WrongType(key, "a frequency from \"10 MHz\" to \"10 GHz\"");
}

std::optional<size_t> TomlTable::Choice(std::string_view key,
                                        const std::vector<std::string_view>& choices) {
  const std::optional<std::string> word = Word(key);
  if (!word) return std::nullopt;
  const auto found = std::ranges::find(choices, Lower(Trim(*word)));
  if (found != choices.end()) return static_cast<size_t>(found - choices.begin());
  // Any word of a letter or two is "close" to any other, so the whole list helps more.
  const std::string hint = word->size() > 2
                               ? Suggest(*word, choices)
                               : fmt::format("expected one of: {}", fmt::join(choices, ", "));
  return Fail(key, fmt::format("unknown value {}; {}", Quote(*word), hint));
}

std::optional<uint64_t> TomlTable::TimeNs(std::string_view key, uint64_t min_ns) {
  const toml::node* node = table_->get(key);
  if (node == nullptr) return std::nullopt;
  uint64_t ns = 0;
  if (const auto* text = node->as_string()) {
    const absl::StatusOr<uint64_t> parsed = ParseDurationNs(text->get());
    if (!parsed.ok()) return Fail(key, Message(parsed.status()));
    ns = *parsed;
  } else if (const std::optional<double> seconds = TomlNumber(*node);
             seconds && *seconds >= 0 && *seconds * 1e9 <= static_cast<double>(kMaxDurationNs)) {
    ns = static_cast<uint64_t>(std::llround(*seconds * 1e9));
  } else {
    return WrongType(key, "a time such as \"10ms\", or seconds from 0 to ten years");
  }
  if (ns >= min_ns) return ns;
  return WrongType(key, "at least " + FormatDurationNs(static_cast<double>(min_ns)));
}

std::vector<std::string_view> TomlTable::Keys() const {
  std::vector<std::string_view> keys;
  for (const auto& [key, value] : *table_) keys.push_back(key.str());
  return keys;
}

std::optional<TomlTable> TomlTable::Table(std::string_view key) {
  if (!Has(key)) return std::nullopt;
  if (const auto* table = table_->get_as<toml::table>(key)) {
    return TomlTable(*table, file_, *status_);
  }
  return WrongType(key, fmt::format("a [{}] section", key));
}

std::vector<TomlTable> TomlTable::Tables(std::string_view key, size_t max_count) {
  std::vector<TomlTable> tables;
  if (!Has(key)) return tables;
  const auto* array = table_->get_as<toml::array>(key);
  if (array == nullptr || !(array->empty() || array->is_array_of_tables())) {
    WrongType(key, fmt::format("[[{}]] sections, with double brackets", key));
  } else if (array->size() > max_count) {
    Fail(key, fmt::format("more than the limit of {} entries", max_count));
  } else {
    for (const toml::node& node : *array) tables.emplace_back(*node.as_table(), file_, *status_);
  }
  return tables;
}

}  // namespace accelstat
