#include "proto/dump/hex_row.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "proto/base/text.h"
#include "proto/dump/header_search.h"

namespace accelstat {
namespace {

constexpr size_t kMaxPrefixBytes = 512;

bool IsHexDigit(char c) { return absl::ascii_isxdigit(static_cast<unsigned char>(c)); }
bool IsBlank(char c) { return c == ' ' || c == '\t'; }
int HexValue(char c) { return (c & 0xF) + (c > '9' ? 9 : 0); }

size_t SkipBlanks(std::string_view text, size_t at) {
  while (at < text.size() && IsBlank(text[at])) ++at;
  return at;
}

std::string_view WordAt(std::string_view text, size_t at) {
  size_t end = at;
  while (end < text.size() && !IsBlank(text[end])) ++end;
  return text.substr(at, end - at);
}

size_t TrailingHexDigits(std::string_view word) {
  return static_cast<size_t>(std::find_if_not(word.rbegin(), word.rend(), IsHexDigit) -
                             word.rbegin());
}

bool IsGroup(std::string_view word) {
  return !word.empty() && word.size() % 2 == 0 && TrailingHexDigits(word) == word.size();
}

// Whether `text` shows `bytes`, in any order and case. Mail and web pages squeeze the spaces that
// otherwise set the column apart.
bool IsAsciiColumn(std::string_view text, Bytes bytes) {
  if (text.size() > bytes.size()) return false;
  std::string shown = Lower(text), expected;
  for (const uint8_t byte : bytes) {
    expected += byte >= ' ' && byte < 0x7F ? absl::ascii_tolower(byte) : '.';
  }
  for (std::string* side : {&shown, &expected}) {
    std::erase_if(*side, IsBlank);
    std::sort(side->begin(), side->end());
  }
  return shown == expected;
}

// `barred`: as in hexdump, wide gaps mean nothing and the ASCII column starts with a bar.
void ParseGroups(std::string_view text, bool barred, HexRow& row) {
  row.bytes.clear();
  row.group = 0;
  row.damaged = false;
  size_t end = 0;
  for (size_t at; (at = SkipBlanks(text, end)) < text.size();) {
    const std::string_view word = WordAt(text, at), rest = text.substr(at);
    const bool open = row.group == 0 || row.bytes.size() % row.group == 0;
    const bool fits = IsGroup(word) && open && (row.group == 0 || word.size() <= 2 * row.group);
    if (row.group > 0) {
      const bool wide = at - end > 1 || (text[end] == '\t' && !fits);
      // The column may look like hex, but it has no more characters than the row has bytes.
      if (barred ? word[0] == '|' : wide && (!fits || rest.size() <= row.bytes.size())) return;
    }
    if (!fits) {
      row.damaged = !IsAsciiColumn(rest, row.bytes);
      return;
    }
    if (row.group == 0) row.group = word.size() / 2;
    for (size_t i = 0; i < word.size(); i += 2) {
      row.bytes.push_back(static_cast<uint8_t>(HexValue(word[i]) << 4 | HexValue(word[i + 1])));
    }
    end = at + word.size();
  }
}

// How many of the last characters of `word`, less its colon, are a label.
size_t LabelDigits(std::string_view line, size_t at, std::string_view word, std::string_view next) {
  if (word.ends_with(':')) {
    // A prefix string may run into the label, and old xxd prints seven digits.
    const size_t digits = TrailingHexDigits(word.substr(0, word.size() - 1));
    if (at == 0 && digits + 1 == word.size() && digits >= 7 && digits <= 16) return digits;
    return digits >= 16 ? 16 : digits >= 8 ? 8 : 0;
  }
  const bool hexdump = (at == 0 || line.ends_with('|')) && word.size() >= 7 && word.size() <= 10 &&
                       next.size() <= 4 && TrailingHexDigits(word) == word.size();
  return hexdump ? word.size() : 0;
}

// The length of what varies from line to line at `at`: a digit, a blank, a day or a month.
size_t VaryingLength(std::string_view text, size_t at) {
  if (IsBlank(text[at]) || (text[at] >= '0' && text[at] <= '9')) return 1;
  if (at + 3 >= text.size() || text[at + 3] != ' ') return 0;
  constexpr std::string_view kNames =
      " mon tue wed thu fri sat sun jan feb mar apr may jun jul aug sep oct nov dec ";
  return kNames.find(' ' + Lower(text.substr(at, 4))) != std::string_view::npos ? 3 : 0;
}

}  // namespace

bool ParseLabelledRow(std::string_view line, HexRow& row) {
  for (size_t at = 0; at < std::min(line.size(), kMaxPrefixBytes);) {
    const std::string_view word = WordAt(line, at);
    const size_t next_at = SkipBlanks(line, at + word.size());
    const std::string_view next = WordAt(line, next_at);
    if (const size_t digits = LabelDigits(line, at, word, next); digits > 0 && IsGroup(next)) {
      row.colon = word.ends_with(':');
      const size_t label_at = at + word.size() - digits - (row.colon ? 1 : 0);
      row.prefix = line.substr(0, label_at);
      row.label = ParseInteger<uint64_t>(line.substr(label_at, digits), 16);
      row.label_digits = digits;
      ParseGroups(line.substr(next_at), !row.colon, row);
      return true;
    }
    at = next_at;
  }
  return false;
}

bool ParseRowAt(std::string_view line, size_t start, HexRow& row) {
  row.prefix = line.substr(0, start);
  row.label.reset();
  ParseGroups(line.substr(start), false, row);
  return !row.damaged && row.group > 0 && row.bytes.size() % row.group == 0;
}

bool FindUnlabelledRow(std::string_view line, HexRow& row) {
  const auto found_at = [&](size_t start) {
    if (!ParseRowAt(line, start, row)) return false;
    const size_t size = row.bytes.size();
    const bool kernel = (size == 16 || size == 32) && row.group <= 8;
    const bool plain_xxd = start == 0 && size == 30 && row.group == size;
    return kernel || plain_xxd || RowStartsBuffer(row);
  };
  if (line.size() > 2 * kMaxPrefixBytes) return found_at(0);
  for (size_t at = 0; at < line.size();) {
    const std::string_view word = WordAt(line, at);
    const size_t end = at + word.size(), digits = TrailingHexDigits(word);
    if (digits == word.size() && found_at(at)) return true;
    at = SkipBlanks(line, end);
    // A prefix string may run into the first group.
    const size_t width = WordAt(line, at).size();
    if (width > 0 && width <= digits && width < word.size() && found_at(end - width)) return true;
  }
  return false;
}

bool RowStartsBuffer(const HexRow& row) {
  if (HasHeaderShape(row.bytes)) return true;
  if (row.group > 8) return false;
  std::vector<uint8_t> reversed = row.bytes;
  ReverseGroups(reversed, row.group);
  return HasHeaderShape(reversed);
}

bool ResemblesRow(std::string_view text, size_t group) {
  text = Trim(text);
  text = text.substr(0, text.find("  "));
  const auto digits = std::count_if(text.begin(), text.end(), IsHexDigit);
  const auto others = std::ssize(text) - digits - std::count_if(text.begin(), text.end(), IsBlank);
  if (digits >= 7 && digits >= 6 * others) return true;
  // Another message may have broken into the line.
  size_t groups = 0;
  for (size_t at = 0; IsGroup(WordAt(text, at)) && WordAt(text, at).size() == 2 * group;) {
    at = SkipBlanks(text, at + 2 * group);
    ++groups;
  }
  return groups >= 2 || groups * group >= 8;
}

void ReverseGroups(std::span<uint8_t> bytes, size_t group) {
  for (size_t at = 0; group > 1 && at < bytes.size(); at += group) {
    const std::span<uint8_t> part = bytes.subspan(at, std::min(group, bytes.size() - at));
    std::reverse(part.begin(), part.end());
  }
}

LinePrefix::LinePrefix(std::string_view prefix) {
  for (size_t at = 0; at < prefix.size();) {
    const size_t varying = VaryingLength(prefix, at);
    if (varying == 0) {
      fixed_ += prefix[at];
      last_digits_ = 0;
    } else if (!IsBlank(prefix[at])) {
      last_digits_ += varying;
    }
    at += std::max<size_t>(varying, 1);
  }
}

std::optional<size_t> LinePrefix::Match(std::string_view line) const {
  size_t at = 0;
  for (const char c : fixed_) {
    for (size_t varying; at < line.size() && (varying = VaryingLength(line, at)) > 0;) {
      at += varying;
    }
    if (at == line.size() || line[at++] != c) return std::nullopt;
  }
  for (size_t i = 0; i < last_digits_; ++i) {
    at = SkipBlanks(line, at);
    if (at++ == line.size()) return std::nullopt;
  }
  return at;
}

}  // namespace accelstat
