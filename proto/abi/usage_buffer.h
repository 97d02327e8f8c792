// The usage buffer: what Edge TPU firmware hands its driver. Little endian, at most 4096 bytes.
//
//   v1   | u32 num_metrics | u32 metric_size (20) |                               records...
//   v2+  | u16 header_bytes | u16 version | u32 num_metrics | u32 metric_size |   records...
//
//   record  | u32 type | 4 reserved | u32 key | u64 value (unaligned) | v2: u8 cluster | ...
//
// Bytes 2..3 tell the versions apart: they are the high half of a small count in v1. Reserved
// bytes and whatever follows the last record may hold anything.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

namespace accelstat {

static_assert(std::endian::native == std::endian::little);

using Bytes = std::span<const uint8_t>;

inline constexpr uint32_t kUsageBufferBytes = 4096;
inline constexpr uint32_t kV1HeaderBytes = 8;
inline constexpr uint32_t kV2HeaderBytes = 12;
inline constexpr uint32_t kV1RecordBytes = 20;
inline constexpr uint32_t kV2RecordBytes = 24;
inline constexpr uint32_t kTagOffset = 4;
inline constexpr uint32_t kMaxAnnouncedFrequencies = 25;

enum class RecordType : uint32_t {
  kTpuUsage = 1,   // key: uid. value: kHz in the low half, microseconds in the high half.
  kActivity = 2,   // key: component. value: signed percent in the low half.
  kCounter = 3,    // key: id. value: the amount since the last report.
  kThread = 4,     // key: thread. value: stack bytes in the low half.
  kWatermark = 5,  // key: id. value: a maximum.
  kFrequency = 6,  // key: kHz.
};

// The fields that all six types share. `cluster` means something for types 1, 3 and 5 only.
struct Record {
  RecordType type{};
  uint32_t key = 0;
  uint64_t value = 0;
  uint8_t cluster = 0;
  // It goes in the reserved bytes. Only a driver that gave it out may read it there.
  uint32_t tag = 0;

  uint32_t low() const { return static_cast<uint32_t>(value); }
  uint32_t high() const { return static_cast<uint32_t>(value >> 32); }
  bool operator==(const Record&) const = default;
};

inline Record TpuUsageRecord(int32_t uid, uint32_t khz, uint32_t duration_us) {
  return {RecordType::kTpuUsage, static_cast<uint32_t>(uid), uint64_t{duration_us} << 32 | khz};
}

enum class BufferFault : uint8_t {
  kNone,
  kShortHeader,
  kBadHeaderSize,
  kBadRecordSize,
  kRecordsDoNotFit,
};

struct BufferHeader {
  uint32_t version = 0;
  uint32_t header_bytes = 0;
  uint32_t num_records = 0;
  uint32_t record_bytes = 0;
  BufferFault fault = BufferFault::kNone;

  bool ok() const { return fault == BufferFault::kNone; }
  uint64_t used_bytes() const { return header_bytes + uint64_t{num_records} * record_bytes; }
};

// If the result is ok, every record lies within `buffer` and within its first 4096 bytes.
BufferHeader ReadBufferHeader(Bytes buffer);

// Why a buffer of `buffer_bytes` with this header is rejected, with the figures.
std::string DescribeFault(const BufferHeader& header, size_t buffer_bytes);

template <typename T>
T Load(const void* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

// `at` is a record of a buffer whose header is ok.
inline Record ReadRecord(const uint8_t* at, uint32_t record_bytes) {
  return {Load<RecordType>(at), Load<uint32_t>(at + 8), Load<uint64_t>(at + 12),
          record_bytes > kV1RecordBytes ? at[kV1RecordBytes] : uint8_t{0}};
}

// Lays records out as version 1 or 2, in as many buffers as they need and at least one. The
// buffers are not padded.
std::vector<std::vector<uint8_t>> PackRecords(uint32_t version, std::span<const Record> records);

}  // namespace accelstat
