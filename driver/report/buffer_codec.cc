#include "driver/report/buffer_codec.h"

#include <algorithm>
#include <array>

namespace accelstat {
namespace {

constexpr RecordType kTypeOfKind[] = {RecordType::kCounter, RecordType::kWatermark,
                                      RecordType::kActivity};

// FindMetric as a table: a search would mispredict a branch on most records.
constexpr uint32_t kIdsIndexed = 256;
constexpr auto kRowsById = [] {
  std::array<std::array<uint8_t, kIdsIndexed>, std::size(kTypeOfKind)> rows{};
  for (auto& of_kind : rows) of_kind.fill(kMetricCount);
  for (uint8_t row = 0; row < kMetricCount; ++row) {
    rows[static_cast<size_t>(kMetrics[row].kind)].at(kMetrics[row].id) = row;
  }
  return rows;
}();

void DecodeReading(MetricKind kind, uint32_t id, uint64_t value, uint8_t cluster,
                   FirmwareMetrics& metrics) {
  const size_t row = id < kIdsIndexed ? kRowsById[static_cast<size_t>(kind)][id] : kMetricCount;
  if (row == kMetricCount) return metrics.rejections.push_back(Rejection::kUnknownId);
  metrics.readings.push_back({MetricRow(row), value, cluster});
}

// Any record but one of time.
void DecodeOther(const Record& record, uint32_t version, FirmwareMetrics& metrics) {
  switch (record.type) {
    case RecordType::kActivity:  // A negative percentage becomes a large one, and is refused.
      return DecodeReading(MetricKind::kUtilization, record.key, record.low(), 0, metrics);
    case RecordType::kCounter:
      return DecodeReading(MetricKind::kCounter, record.key, record.value, record.cluster, metrics);
    case RecordType::kWatermark:
      return DecodeReading(MetricKind::kWatermark, record.key, record.value, record.cluster,
                           metrics);
    case RecordType::kThread:
      if (record.key >= ThreadsInVersion(version)) {
        return metrics.rejections.push_back(Rejection::kUnknownId);
      }
      return metrics.stacks.push_back({record.key, record.low()});
    case RecordType::kFrequency:
      return metrics.announcements.push_back({record.key, metrics.charges.size()});
    default:
      return metrics.rejections.push_back(Rejection::kUnknownType);
  }
}

// A record holds 32 bits of time, so a long charge takes several.
void EncodeCharges(std::span<const Charge> charges, std::vector<Record>& out) {
  for (const Charge& charge : charges) {
    uint64_t left_us = charge.time_us;
    do {
      const auto part_us = static_cast<uint32_t>(std::min<uint64_t>(left_us, UINT32_MAX));
      out.push_back(TpuUsageRecord(charge.uid, charge.khz, part_us));
      out.back().cluster = charge.cluster;
      left_us -= part_us;
    } while (left_us > 0);
  }
}

}  // namespace

[[gnu::flatten]] BufferHeader DecodeBuffer(Bytes buffer, FirmwareMetrics& metrics) {
  const BufferHeader header = ReadBufferHeader(buffer);
  if (!header.ok()) {
    metrics.rejections.push_back(static_cast<Rejection>(static_cast<int>(header.fault) - 1));
    return header;
  }
  metrics.version = std::max(metrics.version, header.version);
  const uint32_t step = header.record_bytes;
  const uint8_t* end = buffer.data() + header.used_bytes();
  for (const uint8_t* at = buffer.data() + header.header_bytes; at != end; at += step) {
    if (Load<RecordType>(at) == RecordType::kTpuUsage) [[likely]] {
      const Record record = ReadRecord(at, step);
      metrics.charges.push_back(
          {static_cast<int32_t>(record.key), record.low(), record.high(), record.cluster});
    } else {
      DecodeOther(ReadRecord(at, step), header.version, metrics);
    }
  }
  return header;
}

std::vector<std::vector<uint8_t>> BuffersOf(const FirmwareMetrics& metrics) {
  if (!metrics.buffers.empty()) return metrics.buffers;
  std::vector<Record> records;
  const std::span<const Charge> charges = metrics.charges;
  size_t done = 0;
  for (const auto& [khz, charges_before] : metrics.announcements) {
    EncodeCharges(charges.first(charges_before).subspan(done), records);
    done = charges_before;
    records.push_back({RecordType::kFrequency, khz});
  }
  EncodeCharges(charges.subspan(done), records);
  for (const Reading& reading : metrics.readings) {
    const Metric& metric = kMetrics[reading.metric.index];
    records.push_back(
        {kTypeOfKind[static_cast<size_t>(metric.kind)], metric.id, reading.value, reading.cluster});
  }
  for (const auto& [thread, bytes] : metrics.stacks) {
    records.push_back({RecordType::kThread, thread, bytes});
  }
  if (records.empty() && metrics.version == 0) return {};
  return PackRecords(metrics.version == 1 ? 1 : 2, records);
}

}  // namespace accelstat
