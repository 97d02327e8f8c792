// The three forms of `accelctl report`.
#pragma once

#include <string>
#include <string_view>

#include "tools/accelctl/history/zone.h"

namespace accelstat {

struct ReportStyle {
  accel::v1::HistoryRequest::Period by = accel::v1::HistoryRequest::WHOLE;
  bool per_job = false;
  Zone zone;
};

std::string ReportTable(const accel::v1::History& history, const ReportStyle& style);
std::string ReportCsv(const accel::v1::History& history, const ReportStyle& style);
std::string ReportJson(const accel::v1::History& history, const ReportStyle& style);

std::string RecoveryText(const accel::v1::Recovery& recovery, absl::TimeZone zone);

// A quoted cell that a spreadsheet will not run as a formula.
std::string CsvText(std::string_view text);

}  // namespace accelstat
