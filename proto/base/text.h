// Helpers for text that people save or type.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace accelstat {

std::string_view Trim(std::string_view text);
std::string Lower(std::string_view text);
// Names of built-in things are compared in this form: lower case, without '-' and '_'.
std::string BuiltinKey(std::string_view name);
std::vector<std::string_view> Split(std::string_view text, char separator);

// Valid UTF-8 that is safe on a terminal: control characters and stray bytes become \xNN.
std::string Printable(std::string_view text);

// The same, but cut after the last whole character that fits. It leaves its own result unchanged.
std::string PrintableWithin(std::string_view text, size_t max_bytes);

// Printable, in quotes, and cut short if long: for error messages.
std::string Quote(std::string_view text);

// "did you mean 'x'?" if one of `choices` is close to `word`, else "expected one of: ...".
std::string Suggest(std::string_view word, const std::vector<std::string_view>& choices);

// `text_of(item)` for each item, with `separator` between them.
template <typename Items, typename TextOf>
std::string JoinEach(const Items& items, std::string_view separator, const TextOf& text_of) {
  std::string text;
  for (bool first = true; const auto& item : items) {
    text.append(first ? "" : separator).append(text_of(item));
    first = false;
  }
  return text;
}

// The same for the first `most` items, and then " and N more".
template <typename Items, typename TextOf>
std::string JoinFirst(const Items& items, size_t most, std::string_view separator,
                      const TextOf& text_of) {
  std::string text;
  for (size_t shown = 0; const auto& item : items) {
    if (shown == most) return text + " and " + std::to_string(items.size() - shown) + " more";
    text.append(shown++ == 0 ? "" : separator).append(text_of(item));
  }
  return text;
}

// The whole of `text` as a finite number.
std::optional<double> ParseReal(std::string_view text);

// The whole of `text` as an integer that fits T.
template <typename T>
std::optional<T> ParseInteger(std::string_view text, int base = 10) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace accelstat
