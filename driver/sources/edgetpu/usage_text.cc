#include "driver/sources/edgetpu/usage_text.h"

#include <algorithm>

#include "driver/report/account.h"
#include "proto/abi/usage_buffer.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr size_t kSysfsPageBytes = 4096;

template <typename Number>
absl::StatusOr<std::vector<Number>> NumbersIn(std::string_view text) {
  std::vector<Number> numbers;
  while (!(text = Trim(text)).empty()) {
    const std::string_view word = text.substr(0, text.find_first_of(" \t"));
    const std::optional<Number> number = ParseInteger<Number>(word);
    if (!number) return Invalid("{} is not a number", Quote(word));
    numbers.push_back(*number);
    text.remove_prefix(word.size());
  }
  return numbers;
}

absl::Status ReadUsageLine(std::string_view line, UsageText& usage) {
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos) return Invalid("it has no colon");
  const std::string_view label = Trim(line.substr(0, colon)), values = line.substr(colon + 1);
  if (usage.frequencies_khz.empty()) {
    if (Lower(label) != "uid") return Invalid("the header does not start with 'uid:'");
    ACCEL_ASSIGN(usage.frequencies_khz, NumbersIn<uint32_t>(values));
    const size_t count = usage.frequencies_khz.size();
    if (count >= 1 && count <= 2 * kMaxAnnouncedFrequencies) return absl::OkStatus();
    return Invalid("the header has {} frequencies, and not 1 to {}", count,
                   2 * kMaxAnnouncedFrequencies);
  }
  const std::optional<int32_t> uid = ParseInteger<int32_t>(label);
  if (!uid) return Invalid("{} is not a uid", Quote(label));
  ACCEL_ASSIGN(const std::vector<uint64_t> times, NumbersIn<uint64_t>(values));
  if (std::ranges::any_of(times, [](uint64_t time_us) { return time_us > kMostGrowthUs; })) {
    return Invalid("it has a time of over ten years");
  }
  std::vector<uint64_t>& row = usage.time_us[*uid];
  row.resize(usage.frequencies_khz.size());
  for (size_t i = 0; i < times.size(); ++i) row[std::min(i, row.size() - 1)] += times[i];
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<UsageText> ParseUsageText(std::string_view text) {
  // The kernel keeps the page's last byte for a NUL. The cut may also fall at the end of a row.
  UsageText usage{.cut = !text.ends_with('\n') || text.size() == kSysfsPageBytes - 1 ||
                         text.size() == kSysfsPageBytes};
  size_t number = 0;
  for (const std::string_view line : Split(text.substr(0, text.rfind('\n') + 1), '\n')) {
    ++number;
    if (Trim(line).empty()) continue;
    ACCEL_TRY(At(fmt::format("line {}", number), ReadUsageLine(line, usage)));
  }
  if (usage.frequencies_khz.empty()) return Invalid("it has no header");
  return usage;
}

}  // namespace accelstat
