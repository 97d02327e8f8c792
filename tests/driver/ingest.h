#pragma once

#include "driver/ledger/ledger.h"
#include "driver/report/buffer_codec.h"

namespace accelstat {

inline Report ReportOf(const std::vector<Record>& records) {
  Report report;
  for (const std::vector<uint8_t>& buffer : PackRecords(2, records))
    DecodeBuffer(buffer, report.EnsureFirmware());
  return report;
}

// Counts one buffer as a report of its own.
inline BufferHeader Ingest(Ledger& ledger, Bytes buffer) {
  Report report;
  const BufferHeader header = DecodeBuffer(buffer, report.EnsureFirmware());
  ledger.Add(report);
  return header;
}

}  // namespace accelstat
