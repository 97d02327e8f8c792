#include "proto/base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace accelstat {
namespace {

// Debian's Abseil has a string_view type of its own, and splits a null one into no parts at all.
absl::string_view ForAbseil(std::string_view text) {
  return {text.data() != nullptr ? text.data() : "", text.size()};
}

// The length of the printable character that `text` starts with, or 0.
size_t PrintableLength(std::string_view text) {
  const uint32_t lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  uint32_t code = lead & (0x7Fu >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xC0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3F);
  }
  // These would turn round the rest of a terminal's line, or break it.
  if ((code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069)) return 0;
  const uint32_t smallest = length == 2 ? 0xA0 : length == 3 ? 0x800 : 0x10000;
  return code >= smallest && code <= 0x10FFFF && code >> 11 != 0x1B ? length : 0;
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view Trim(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace(ForAbseil(text));
  return trimmed.empty() ? text.substr(0, 0) : std::string_view(trimmed.data(), trimmed.size());
}

std::string Lower(std::string_view text) { return absl::AsciiStrToLower(ForAbseil(text)); }

std::string BuiltinKey(std::string_view name) {
  std::string key = Lower(name);
  std::erase_if(key, [](char c) { return c == '-' || c == '_'; });
  return key;
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (const absl::string_view part : absl::StrSplit(ForAbseil(text), separator)) {
    parts.emplace_back(part.data(), part.size());
  }
  return parts;
}

std::optional<double> ParseReal(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return {};
  return value;
}

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length == 0) out += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    out += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

std::string PrintableWithin(std::string_view text, size_t max_bytes) {
  // A start checks tens of thousands of saved names, and nearly all are plain ASCII.
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  if (std::ranges::all_of(text, is_plain)) return std::string(text.substr(0, max_bytes));
  std::string printable = Printable(text.substr(0, max_bytes + 4));
  size_t end = std::min(printable.size(), max_bytes);
  while (end > 0 && (printable[end] & 0xC0) == 0x80) --end;
  printable.resize(end);
  return printable;
}

std::string Quote(std::string_view text) {
  constexpr size_t kMaxBytes = 60;
  return fmt::format("'{}{}'", Printable(text.substr(0, kMaxBytes)),
                     text.size() > kMaxBytes ? "..." : "");
}

std::string Suggest(std::string_view word, const std::vector<std::string_view>& choices) {
  const std::string lower = Lower(word.substr(0, 100));
  std::string_view best;
  size_t best_distance = std::max<size_t>(2, lower.size() / 3) + 1;
  for (const std::string_view choice : choices) {
    const size_t distance = EditDistance(lower, Lower(choice));
    if (distance < best_distance) {
      best = choice;
      best_distance = distance;
    }
  }
  if (!best.empty()) return fmt::format("did you mean '{}'?", best);
  // A longer list would bury the error.
  constexpr size_t kMaxListBytes = 200;
  auto end = choices.begin();
  for (size_t bytes = 0; end != choices.end() && bytes < kMaxListBytes; ++end) {
    bytes += end->size() + 2;
  }
  return fmt::format("expected one of: {}{}", fmt::join(choices.begin(), end, ", "),
                     end == choices.end() ? "" : fmt::format(" and {} more", choices.end() - end));
}

}  // namespace accelstat
