#include "driver/sources/edgetpu/usage_tally.h"

#include <numeric>

#include "proto/formats/recording.h"

namespace accelstat {
namespace {

// The last values of a uid's row, or none if it has never been read.
std::span<const uint64_t> LastRow(int32_t uid, const EdgeTpuState& state) {
  const auto found = state.time_us().find(uid);
  if (found == state.time_us().end()) return {};
  return {found->second.values().data(), static_cast<size_t>(found->second.values_size())};
}

uint64_t SumOf(std::span<const uint64_t> row) {
  return std::accumulate(row.begin(), row.end(), uint64_t{0});
}

// A clear empties the whole table. So one value that has fallen shows it, or one row that has gone
// from a text with room for it.
bool WasCleared(const UsageText& usage, bool same_columns, const EdgeTpuState& state) {
  for (const auto& [uid, unused] : state.time_us()) {
    const auto found = usage.time_us.find(uid);
    if (found == usage.time_us.end()) {
      if (usage.cut) continue;
      return true;
    }
    const std::span<const uint64_t> row = found->second, last = LastRow(uid, state);
    if (SumOf(row) < SumOf(last)) return true;
    for (size_t i = 0; same_columns && i < std::min(row.size(), last.size()); ++i) {
      if (row[i] < last[i]) return true;
    }
  }
  return false;
}

}  // namespace

void ChargeUsageText(const UsageText& usage, bool first, EdgeTpuState& state, Report& report) {
  FirmwareMetrics& out = report.EnsureFirmware();
  const std::vector<uint32_t>& khz = usage.frequencies_khz;
  const uint32_t header =
      ExtendCrc(0, {reinterpret_cast<const uint8_t*>(khz.data()), std::span(khz).size_bytes()});
  const bool same_columns = state.has_header_crc() && state.header_crc() == header;
  state.set_header_crc(header);
  if (!same_columns) {
    for (const uint32_t frequency : khz) out.announcements.push_back({frequency, 0});
  }
  if (first) state.set_rows_hidden(true);
  if (WasCleared(usage, same_columns, state)) {
    state.clear_time_us();
    state.clear_rows_hidden();
    report.gap = {gap::kCleared};  // What was used between the last reading and the clear is lost.
  }

  for (const auto& [uid, row] : usage.time_us) {
    const std::span<const uint64_t> last = LastRow(uid, state);
    if (!last.empty() && (!same_columns || last.size() != row.size())) {
      // The columns have moved or been renamed, so only the sum can be trusted.
      const uint64_t time_us = SumOf(row) - SumOf(last);
      if (time_us > 0) out.charges.push_back({uid, khz[0], time_us});
    } else if (!last.empty() || !state.rows_hidden()) {
      for (size_t i = 0; i < row.size(); ++i) {
        const uint64_t time_us = row[i] - (last.empty() ? 0 : last[i]);
        if (time_us > 0) out.charges.push_back({uid, khz[i], time_us});
      }
    }
    *(*state.mutable_time_us())[uid].mutable_values() = {row.begin(), row.end()};
  }
  if (!usage.cut) state.clear_rows_hidden();
}

}  // namespace accelstat
