#include <zlib.h>

#include "accel/v1/accel.pb.h"
#include "proto/formats/recording.h"

namespace accelstat {

uint32_t ExtendCrc(uint32_t crc, Bytes bytes) {
  // zlib takes a null pointer as a request for the initial value.
  return bytes.empty() ? crc : static_cast<uint32_t>(crc32_z(crc, bytes.data(), bytes.size()));
}

RecordingWriter::RecordingWriter(const RecordingInfo& info, accel::v1::SavedTotals totals,
                                 Sink sink)
    : sink_(std::move(sink)) {
  Seal(std::string(kRecordingMagic).append(RawBytesOf(kRecordingVersion)));
  Add(ChunkType::kStart, 0,
      AsBytes(fmt::format("{}{}{}", RawBytesOf(info.wall_start_ns),
                          RawBytesOf(info.metrics_version), info.chip->stored)));
  for (const std::string& buffer : totals.buffers()) Add(ChunkType::kTotals, 0, AsBytes(buffer));
  totals.clear_buffers();
  totals.clear_files();
  AddInParts(ChunkType::kCounts, 0, AsBytes(totals.SerializeAsString()));
}

void RecordingWriter::AddReport(uint64_t time_ns, const accel::v1::SavedReport& report) {
  AddInParts(ChunkType::kReport, time_ns, AsBytes(report.SerializeAsString()));
}

void RecordingWriter::AddInParts(ChunkType type, uint64_t time_ns, Bytes payload) {
  for (; payload.size() > kUsageBufferBytes; payload = payload.subspan(kUsageBufferBytes)) {
    Add(ChunkType::kMore, time_ns, payload.first(kUsageBufferBytes));
  }
  Add(type, time_ns, payload);
}

void RecordingWriter::Add(ChunkType type, uint64_t time_ns, Bytes payload) {
  Seal(RawBytesOf(ChunkHead{type, static_cast<uint32_t>(payload.size()), time_ns}));
  Seal(AsText(payload));
}

void RecordingWriter::Seal(std::string_view bytes) {
  crc_ = ExtendCrc(crc_, AsBytes(bytes));
  sink_(std::string(bytes).append(RawBytesOf(crc_)));
}

}  // namespace accelstat
