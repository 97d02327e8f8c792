// The three forms of `accelctl report`.
#pragma once

#include <memory>

#include "accel/v1/accel.pb.h"
#include "daemon/bills/zone.h"

namespace accelstat {

struct ReportStyle {
  enum Form : uint8_t { kTable, kCsv, kJson } form = kTable;
  accel::v1::HistoryRequest::Period by = accel::v1::HistoryRequest::WHOLE;
  bool per_job = false;
  Zone zone;
};

// Prints a history as its pages come, so that its memory is bounded.
class ReportPrinter {
 public:
  static std::unique_ptr<ReportPrinter> Of(const ReportStyle& style);
  virtual ~ReportPrinter() = default;

  virtual void Begin(const accel::v1::History& first_page) = 0;
  virtual void Add(const accel::v1::HistoryRow& row) = 0;
  virtual void End(const accel::v1::History& last_page) = 0;
};

std::string GapText(const accel::v1::Gap& gap, absl::TimeZone zone);
std::string RecoveryText(const accel::v1::Recovery& recovery, absl::TimeZone zone);

}  // namespace accelstat
