// Totals in a form that can be stored. They are saved as one report of all usage so far, so that
// they come back by the same path as live data.
#pragma once

#include "accel/v1/accel.pb.h"
#include "driver/ledger/ledger.h"

namespace accelstat {

// With `with_files`, also what has been cleared from each file.
accel::v1::SavedTotals SaveTotals(const Ledger& ledger, bool with_files);

// Adds them to `ledger`, which must be new if they have the files' state.
absl::Status RestoreTotals(const accel::v1::SavedTotals& saved, Ledger& ledger);

// The jobs and the energy in them, as the usage of one report.
std::vector<Usage> UsageOfTotals(const accel::v1::SavedTotals& saved);

}  // namespace accelstat
