// Any bytes, as they are and with their checksums put right: chunks come in order, a file is whole,
// cut or bad, and a recording that starts from the replayed totals gives the same totals.

#include <cstdlib>

#include "driver/ledger/saved_totals.h"
#include "driver/sources/replay/replay.h"
#include "proto/base/protobuf_log.h"

namespace accelstat {
namespace {

std::string WithRightChecksums(std::string file) {
  size_t at = 0;
  uint32_t crc = 0;
  const auto seal = [&](size_t size) {
    if (file.size() - at < size + sizeof crc) return false;
    crc = ExtendCrc(crc, AsBytes(file).subspan(at, size));
    std::memcpy(&file[at + size], &crc, sizeof crc);
    at += size + sizeof crc;
    return true;
  };
  for (bool more = seal(kRecordingMagic.size() + sizeof(uint32_t)); more;) {
    const size_t head = at;
    more = seal(sizeof(ChunkHead)) && seal(Load<ChunkHead>(&file[head]).length);
  }
  return file;
}

void Check(const std::string& file) {
  if (!IsRecording(AsBytes(file))) return;
  uint64_t end = 0, time_ns = 0;
  bool ended = false, cut = false;
  const auto on_chunk = [&](const RecordingChunk& chunk) {
    // A message may be joined from several chunks.
    const bool is_message = chunk.type == ChunkType::kCounts || chunk.type == ChunkType::kReport;
    const Bytes payload = is_message ? Bytes() : chunk.payload;
    if (ended || chunk.offset <= end || chunk.time_ns < time_ns || chunk.info.chip == nullptr ||
        payload.size() > kUsageBufferBytes ||
        file.compare(chunk.offset, payload.size(), AsText(payload)) != 0) {
      std::abort();
    }
    end = chunk.offset + payload.size();
    time_ns = chunk.time_ns;
    ended = chunk.type == ChunkType::kEnd;
    return absl::OkStatus();
  };
  ByteWindow window(AsBytes(file));
  const absl::Status status = ReadRecording(window, {on_chunk, [&](const auto&) { cut = true; }});
  if (status.ok() && ended == cut) std::abort();

  const auto ignore = [](const std::string&) {};
  Ledger stats(Janeiro());
  if (Replayer(stats, {.rejected = ignore, .warn = ignore}).AddBytes(file) != status) std::abort();

  std::string again;
  RecordingWriter({.chip = &stats.chip()}, SaveTotals(stats, false), [&](std::string_view bytes) {
    again += bytes;
  }).End(0);
  Ledger copy(Janeiro());
  if (!Replayer(copy, {}).AddBytes(again).ok()) std::abort();
  for (size_t metric = 0; metric < kMetricCount; ++metric) {
    if (copy.DeviceTotal(metric) != stats.DeviceTotal(metric)) std::abort();
  }
}

}  // namespace
}  // namespace accelstat

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  accelstat::SilenceProtobufLog();
  const std::string input(reinterpret_cast<const char*>(data), size);
  accelstat::Check(input);
  accelstat::Check(accelstat::WithRightChecksums(input));
  return 0;
}
