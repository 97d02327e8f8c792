#include "driver/usage/replay.h"

#include "proto/base/text.h"

namespace accelstat {
namespace {

template <typename Read>
absl::StatusOr<uint64_t> ReplayFrom(std::string_view name, UsageStats& stats,
                                    const ProblemSink& rejected, const Read& read) {
  uint64_t buffers = 0, bad = 0;
  ACCEL_TRY(read([&](const DumpBuffer& buffer) {
    ++buffers;
    const BufferHeader header = stats.Ingest(buffer.bytes);
    if (header.ok()) return;
    ++bad;
    rejected(DescribeRejection(name, buffer, header));
  }));
  if (buffers == 0) return Invalid("{}: holds no usage buffer", Printable(name));
  return bad;
}

}  // namespace

absl::StatusOr<uint64_t> ReplayFile(const std::string& path, DumpForm form, UsageStats& stats,
                                    const ProblemSink& rejected) {
  return ReplayFrom(path, stats, rejected,
                    [&](const DumpVisitor& visit) { return ReadDumpFile(path, form, visit); });
}

absl::StatusOr<uint64_t> ReplayBytes(std::string_view dump, DumpForm form, UsageStats& stats,
                                     const ProblemSink& rejected) {
  return ReplayFrom("dump", stats, rejected,
                    [&](const DumpVisitor& visit) { return ReadDump(dump, form, visit); });
}

std::vector<std::string> ReplayWarnings(const UsageStats& stats) {
  std::vector<std::string> warnings;
  const std::string_view chip = stats.chip().name;
  if (stats.unlisted_records() > 0) {
    warnings.push_back(
        fmt::format("{} records have a frequency that is not listed for {}, such as {} kHz, and "
                    "went to another "
                    "column; is --chip right?",
                    stats.unlisted_records(), chip, stats.unlisted_khz()));
  }
  for (auto reason = static_cast<size_t>(Rejection::kUnknownType); reason < kRejectionCount;
       ++reason) {
    if (stats.rejected(reason) == 0) continue;
    warnings.push_back(
        fmt::format("{} records skipped: {}", stats.rejected(reason), kRejectionNames[reason]));
    if (reason == static_cast<size_t>(Rejection::kUnknownCluster)) {
      warnings.back() += fmt::format(" ({} has {}); is --chip right?", chip, stats.chip().clusters);
    }
  }
  return warnings;
}

}  // namespace accelstat
