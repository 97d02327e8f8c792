#include "driver/sources/edgetpu/usage_tally.h"

#include <numeric>

#include "proto/base/text.h"
#include "proto/formats/recording.h"

namespace accelstat {
namespace {

std::string TimePrefix(int32_t uid) { return fmt::format("time/{}/", uid); }

// The last values of a uid's row, or nothing if it has never been read.
std::optional<std::vector<uint64_t>> LastRow(int32_t uid, const Baselines& baselines) {
  std::vector<uint64_t> row;
  while (const auto cell = FindBaseline(baselines, TimePrefix(uid) + std::to_string(row.size()))) {
    row.push_back(*cell);
  }
  return row.empty() ? std::nullopt : std::optional(row);
}

uint64_t SumOf(const std::vector<uint64_t>& row) {
  return std::accumulate(row.begin(), row.end(), uint64_t{0});
}

// A clear empties the whole table. So one value that has fallen shows it, or one row that has gone
// from a text with room for it.
bool WasCleared(const UsageText& usage, bool same_columns, const Baselines& baselines) {
  for (const auto& [uid, row] : usage.time_us) {
    const std::optional<std::vector<uint64_t>> last = LastRow(uid, baselines);
    if (!last) continue;
    if (SumOf(row) < SumOf(*last)) return true;
    for (size_t i = 0; same_columns && i < std::min(row.size(), last->size()); ++i) {
      if (row[i] < (*last)[i]) return true;
    }
  }
  if (usage.cut) return false;
  for (auto next = baselines.lower_bound("time/");
       next != baselines.end() && next->first.starts_with("time/"); ++next) {
    const auto uid = ParseInteger<int32_t>(Split(next->first, '/')[1]);
    if (!usage.time_us.contains(uid.value_or(0))) return true;
  }
  return false;
}

}  // namespace

void ChargeUsageText(const UsageText& usage, bool first, Baselines& baselines, Report& report) {
  const std::vector<uint32_t>& khz = usage.frequencies_khz;
  const uint64_t header =
      ExtendCrc(0, {reinterpret_cast<const uint8_t*>(khz.data()), std::span(khz).size_bytes()});
  const bool same_columns = std::exchange(baselines["header"], header) == header;
  if (!same_columns) {
    for (const uint32_t frequency : khz) report.announcements.push_back({frequency, 0});
  }
  if (first) baselines["hidden"] = 1;
  if (WasCleared(usage, same_columns, baselines)) {
    DropBaselines(baselines, "time/");
    baselines.erase("hidden");
    report.follows_gap = true;  // What was used between the last reading and the clear is lost.
  }
  for (const auto& [uid, row] : usage.time_us) {
    const std::optional<std::vector<uint64_t>> last = LastRow(uid, baselines);
    if (last && (!same_columns || last->size() != row.size())) {
      // The columns have moved or been renamed, so only the sum can be trusted.
      const uint64_t time_us = SumOf(row) - SumOf(*last);
      if (time_us > 0) report.charges.push_back({uid, khz[0], time_us});
    } else if (last || !baselines.contains("hidden")) {
      for (size_t i = 0; i < row.size(); ++i) {
        const uint64_t time_us = row[i] - (last ? (*last)[i] : 0);
        if (time_us > 0) report.charges.push_back({uid, khz[i], time_us});
      }
    }
    if (last == row) continue;
    DropBaselines(baselines, TimePrefix(uid));
    for (size_t i = 0; i < row.size(); ++i) baselines[TimePrefix(uid) + std::to_string(i)] = row[i];
  }
  if (!usage.cut) baselines.erase("hidden");
}

}  // namespace accelstat
