#include "proto/base/key_values.h"

#include <algorithm>

#include "proto/base/text.h"
#include "proto/base/text_decoder.h"

namespace accelstat {
namespace {

// People who know TOML write quotes and brackets, and some end a line with a semicolon.
std::string_view BareValue(std::string_view value) {
  constexpr std::string_view kWrapping = " \t\v\f\"'[];,";
  value.remove_prefix(std::min(value.find_first_not_of(kWrapping), value.size()));
  return value.substr(0, value.find_last_not_of(kWrapping) + 1);
}

absl::Status AddKeyLine(std::string_view line, size_t number,
                        const std::vector<std::string_view>& keys, KeyLines& lines) {
  line = Trim(line.substr(0, line.find('#')));
  if (line.empty()) return absl::OkStatus();
  const size_t equals = line.find_first_of("=:");
  if (equals == std::string_view::npos) return Invalid("{} is not KEY = VALUE", Quote(line));
  const std::string key = Lower(Trim(line.substr(0, equals)));
  if (std::count(keys.begin(), keys.end(), key) == 0) {
    return Invalid("unknown key {}; {}", Quote(key), Suggest(key, keys));
  }
  const auto [first, added] =
      lines.emplace(key, KeyLine{number, std::string(BareValue(line.substr(equals + 1)))});
  return added ? absl::OkStatus() : Invalid("{} is also on line {}", key, first->second.number);
}

}  // namespace

absl::StatusOr<KeyLines> ParseKeyLines(std::string_view bytes, std::string_view place,
                                       const std::vector<std::string_view>& keys) {
  ACCEL_ASSIGN(const std::string text, DecodeText(bytes, place));
  KeyLines lines;
  size_t number = 0;
  absl::Status status;
  for (const std::string_view line : Split(text, '\n')) {
    ++number;
    status.Update(At(fmt::format("{}:{}", place, number), AddKeyLine(line, number, keys, lines)));
  }
  // A later version may have keys that this one does not know, so its number is judged first.
  if (const auto version = lines.find("version");
      version != lines.end() && version->second.value != "1") {
    return Invalid("{}:{}: version: {} is not 1, the only one that this accelstat reads", place,
                   version->second.number, Quote(version->second.value));
  }
  ACCEL_TRY(status);
  return lines;
}

}  // namespace accelstat
