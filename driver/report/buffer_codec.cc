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

void DecodeReading(MetricKind kind, uint32_t id, uint64_t value, uint8_t cluster, Report& report) {
  const size_t row = id < kIdsIndexed ? kRowsById[static_cast<size_t>(kind)][id] : kMetricCount;
  if (row == kMetricCount) return report.rejections.push_back(Rejection::kUnknownId);
  report.readings.push_back({MetricRow(row), value, cluster});
}

// Any record but one of time.
void DecodeOther(const Record& record, uint32_t version, Report& report) {
  switch (record.type) {
    case RecordType::kActivity:  // A negative percentage becomes a large one, and is refused.
      return DecodeReading(MetricKind::kUtilization, record.key, record.low(), 0, report);
    case RecordType::kCounter:
      return DecodeReading(MetricKind::kCounter, record.key, record.value, record.cluster, report);
    case RecordType::kWatermark:
      return DecodeReading(MetricKind::kWatermark, record.key, record.value, record.cluster,
                           report);
    case RecordType::kThread:
      if (record.key >= ThreadsInVersion(version)) {
        return report.rejections.push_back(Rejection::kUnknownId);
      }
      return report.stacks.push_back({record.key, record.low()});
    case RecordType::kFrequency:
      return report.announcements.push_back({record.key, report.charges.size()});
    default:
      return report.rejections.push_back(Rejection::kUnknownType);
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

[[gnu::flatten]] BufferHeader DecodeBuffer(Bytes buffer, Report& report) {
  const BufferHeader header = ReadBufferHeader(buffer);
  if (!header.ok()) {
    report.rejections.push_back(static_cast<Rejection>(static_cast<int>(header.fault) - 1));
    return header;
  }
  report.metrics_version = std::max(report.metrics_version, header.version);
  const uint32_t step = header.record_bytes;
  const uint8_t* end = buffer.data() + header.used_bytes();
  for (const uint8_t* at = buffer.data() + header.header_bytes; at != end; at += step) {
    if (Load<RecordType>(at) == RecordType::kTpuUsage) [[likely]] {
      const Record record = ReadRecord(at, step);
      report.charges.push_back(
          {static_cast<int32_t>(record.key), record.low(), record.high(), record.cluster});
    } else {
      DecodeOther(ReadRecord(at, step), header.version, report);
    }
  }
  return header;
}

std::vector<std::vector<uint8_t>> BuffersOf(const Report& report) {
  if (!report.buffers.empty()) return report.buffers;
  std::vector<Record> records;
  const std::span<const Charge> charges = report.charges;
  size_t done = 0;
  for (const auto& [khz, charges_before] : report.announcements) {
    EncodeCharges(charges.first(charges_before).subspan(done), records);
    done = charges_before;
    records.push_back({RecordType::kFrequency, khz});
  }
  EncodeCharges(charges.subspan(done), records);
  for (const Reading& reading : report.readings) {
    const Metric& metric = kMetrics[reading.metric.index];
    records.push_back(
        {kTypeOfKind[static_cast<size_t>(metric.kind)], metric.id, reading.value, reading.cluster});
  }
  for (const auto& [thread, bytes] : report.stacks) {
    records.push_back({RecordType::kThread, thread, bytes});
  }
  if (records.empty() && report.metrics_version == 0) return {};
  return PackRecords(report.metrics_version == 1 ? 1 : 2, records);
}

}  // namespace accelstat
