// A recording: a device's buffers with their times. docs/reference/recordings.md gives the bytes.
//
//   magic version crc | START | TOTALS... COUNTS | BUFFER, REPORT or RESET ... | END
//   a chunk: type length time crc payload crc
//
// From version 2 on, a REPORT follows the buffers of each report, and a long COUNTS or REPORT has
// its first parts in MORE chunks.
//
// Each crc covers all that came before it, so a missing chunk shows. A chunk's head has a crc of
// its own, so a damaged length is not taken for a file that was cut short.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "proto/base/byte_window.h"
#include "proto/chips/chip.h"

namespace accel::v1 {
class SavedReport;
class SavedTotals;
}  // namespace accel::v1

namespace accelstat {

inline constexpr std::string_view kRecordingMagic = "\211ACCREC\n";
inline constexpr uint32_t kRecordingVersion = 3;
inline constexpr size_t kMaxRecordedMessageBytes = 32 << 20;
// A longer report is replayed as several.
inline constexpr size_t kMaxRecordedBuffersInReport = 4096;
inline constexpr uint64_t kMaxRecordedNs = uint64_t{1} << 62;
inline constexpr uint64_t kRecordingPeriodNs = 100'000'000;  // Between two samples.

enum class ChunkType : uint32_t {
  kStart = 1,
  kTotals,
  kCounts,
  kBuffer,
  kReset,
  kEnd,
  kReport,
  kMore
};

struct ChunkHead {
  ChunkType type;
  uint32_t length;
  uint64_t time_ns;
};
static_assert(sizeof(ChunkHead) == 16);

struct RecordingInfo {
  const Chip* chip = nullptr;
  uint32_t metrics_version = 0;          // 0 if the device had not reported yet.
  uint64_t wall_start_ns = 0;            // Since 1970; 0 if the times are simulated.
  uint32_t version = kRecordingVersion;  // Set by the reader. The writer always writes the newest.
};

// Valid during the call.
struct RecordingChunk {
  ChunkType type;
  uint64_t time_ns;
  Bytes payload;    // Whole: a visitor gets no kMore.
  uint64_t offset;  // Of the payload.
  const RecordingInfo& info;
  const accel::v1::SavedTotals& counts;  // From kCounts on. It has no buffers.
  const accel::v1::SavedReport& report;  // Of a kReport.
};

// In version 1 each buffer is a report of its own.
inline bool EndsReport(const RecordingChunk& chunk) {
  return chunk.type == (chunk.info.version == 1 ? ChunkType::kBuffer : ChunkType::kReport);
}

struct RecordingVisitor {
  // An error stops the reading.
  std::function<absl::Status(const RecordingChunk&)> on_chunk;
  // The input ended before the end mark; the message says where.
  std::function<void(const std::string&)> on_cut;
};

// Also true for a magic that is cut short or has one wrong byte.
bool IsRecording(Bytes start);

// Damage is a DataLoss error; the chunks before it have been visited.
absl::Status ReadRecording(ByteWindow& window, const RecordingVisitor& visit);

class RecordingWriter {
 public:
  using Sink = std::function<void(std::string_view)>;

  // Writes everything up to the first buffer.
  RecordingWriter(const RecordingInfo& info, accel::v1::SavedTotals totals, Sink sink);

  // Times count from the start and never go back. Call AddReport after the buffers of each report.
  void AddBuffer(uint64_t time_ns, Bytes buffer) { Add(ChunkType::kBuffer, time_ns, buffer); }
  void AddReport(uint64_t time_ns, const accel::v1::SavedReport& report);
  void AddReset(uint64_t time_ns) { Add(ChunkType::kReset, time_ns, {}); }
  void End(uint64_t time_ns) { Add(ChunkType::kEnd, time_ns, {}); }

 private:
  void Add(ChunkType type, uint64_t time_ns, Bytes payload);
  void AddInParts(ChunkType type, uint64_t time_ns, Bytes payload);
  void Seal(std::string_view bytes);

  Sink sink_;
  uint32_t crc_ = 0;
};

// The CRC-32 of what gave `crc`, and then `bytes`.
uint32_t ExtendCrc(uint32_t crc, Bytes bytes);

}  // namespace accelstat
