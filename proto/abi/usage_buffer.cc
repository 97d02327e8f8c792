#include "proto/abi/usage_buffer.h"

#include <fmt/format.h>

#include <algorithm>

namespace accelstat {
namespace {

template <typename T>
void Store(uint8_t* at, T value) {
  std::memcpy(at, &value, sizeof value);
}

std::vector<uint8_t> PackOneBuffer(uint32_t version, std::span<const Record> records) {
  const uint32_t header_bytes = version == 1 ? kV1HeaderBytes : kV2HeaderBytes;
  const uint32_t record_bytes = version == 1 ? kV1RecordBytes : kV2RecordBytes;
  std::vector<uint8_t> buffer(header_bytes + records.size() * record_bytes);
  uint8_t* at = buffer.data();
  if (version != 1) Store(at, header_bytes | version << 16);
  at += header_bytes;
  Store(at - 8, static_cast<uint32_t>(records.size()));
  Store(at - 4, record_bytes);
  for (const Record& record : records) {
    Store(at, record.type);
    Store(at + kTagOffset, record.tag);
    Store(at + 8, record.key);
    Store(at + 12, record.value);
    if (version != 1) at[kV1RecordBytes] = record.cluster;
    at += record_bytes;
  }
  return buffer;
}

}  // namespace

BufferHeader ReadBufferHeader(Bytes buffer) {
  BufferHeader header;
  const auto reject = [&header](BufferFault fault) {
    header.fault = fault;
    return header;
  };
  if (buffer.size() < kV1HeaderBytes) return reject(BufferFault::kShortHeader);
  const uint8_t* at = buffer.data();
  if (Load<uint16_t>(at + 2) == 0) {
    header = {1, kV1HeaderBytes, Load<uint32_t>(at), Load<uint32_t>(at + 4)};
    if (header.record_bytes != kV1RecordBytes) return reject(BufferFault::kBadRecordSize);
  } else {
    if (buffer.size() < kV2HeaderBytes) return reject(BufferFault::kShortHeader);
    header = {Load<uint16_t>(at + 2), Load<uint16_t>(at), Load<uint32_t>(at + 4),
              Load<uint32_t>(at + 8)};
    // Version 1 has no header of this shape: this is a v1 count too large for any buffer.
    if (header.version == 1) {
      header = {1, kV1HeaderBytes, Load<uint32_t>(at), Load<uint32_t>(at + 4)};
      return reject(BufferFault::kRecordsDoNotFit);
    }
    if (header.header_bytes < kV2HeaderBytes || header.header_bytes > kUsageBufferBytes) {
      return reject(BufferFault::kBadHeaderSize);
    }
    if (header.record_bytes < kV1RecordBytes) return reject(BufferFault::kBadRecordSize);
  }
  if (header.used_bytes() > std::min<size_t>(buffer.size(), kUsageBufferBytes)) {
    return reject(BufferFault::kRecordsDoNotFit);
  }
  return header;
}

std::string DescribeFault(const BufferHeader& header, size_t buffer_bytes) {
  switch (header.fault) {
    case BufferFault::kNone:
      break;
    case BufferFault::kShortHeader:
      return fmt::format("cut short: {} bytes are too few for a header", buffer_bytes);
    case BufferFault::kBadHeaderSize:
      return fmt::format("header_bytes is {}, outside {}..{}", header.header_bytes, kV2HeaderBytes,
                         kUsageBufferBytes);
    case BufferFault::kBadRecordSize:
      return fmt::format("metric_size is {}, but a version {} record has {} {} bytes",
                         header.record_bytes, header.version,
                         header.version == 1 ? "exactly" : "at least", kV1RecordBytes);
    case BufferFault::kRecordsDoNotFit:
      return fmt::format("{} records of {} bytes do not fit: they need {} bytes and there are {}",
                         header.num_records, header.record_bytes, header.used_bytes(),
                         std::min<size_t>(buffer_bytes, kUsageBufferBytes));
  }
  return "";
}

std::vector<std::vector<uint8_t>> PackRecords(uint32_t version, std::span<const Record> records) {
  const size_t capacity = version == 1 ? (kUsageBufferBytes - kV1HeaderBytes) / kV1RecordBytes
                                       : (kUsageBufferBytes - kV2HeaderBytes) / kV2RecordBytes;
  std::vector<std::vector<uint8_t>> buffers;
  do {
    const size_t count = std::min(capacity, records.size());
    buffers.push_back(PackOneBuffer(version, records.first(count)));
    records = records.subspan(count);
  } while (!records.empty());
  return buffers;
}

}  // namespace accelstat
