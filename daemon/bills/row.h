// The rows of a bill: what they are grouped by, and how they add up.
#pragma once

#include "accel/v1/accel.pb.h"
#include "daemon/store/bookings.h"

namespace accelstat {

// A text of a row, other than its job.
struct RowText {
  const char* name;
  const std::string& (accel::v1::HistoryRow::*get)() const;
  void (accel::v1::HistoryRow::*clear)();
  std::optional<accel::v1::HistoryRequest::Per> per;  // The grouping that is by it.
};
std::span<const RowText> RowTexts();

bool IsPer(const accel::v1::HistoryRequest& request, accel::v1::HistoryRequest::Per per);

void SetFigures(const Sum& sum, accel::v1::HistoryRow& row);
Sum SumOfRow(const accel::v1::HistoryRow& row);
// Adds the figures, and keeps the texts that both have.
void AddRow(const accel::v1::HistoryRow& part, accel::v1::HistoryRow& total);

// Held, but not busy. Nothing if either is unknown.
std::optional<uint64_t> IdleUs(const accel::v1::HistoryRow& row);

}  // namespace accelstat
