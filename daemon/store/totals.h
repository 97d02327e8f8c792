// A device's lifetime totals. They are saved as a checkpoint and a journal of the changes since,
// because they can be too large to write with every report.
#pragma once

#include "daemon/store/job_series.h"
#include "daemon/store/uid_series.h"

namespace accelstat {

// The places for series of /metrics, on each device.
struct SeriesLimits {
  uint32_t uids = kDefaultUidSeries;
  uint32_t jobs = kDefaultJobSeries;
};

struct Totals {
  // The series start from the ledger.
  static Totals Of(Ledger ledger, const SeriesLimits& limits);
  static absl::StatusOr<Totals> Restore(const accel::state::Totals& saved, const Chip& chip,
                                        const SeriesLimits& limits);
  accel::state::Totals Save() const;
  // Makes a change of the journal again.
  void Redo(const accel::state::Change& change, const Chip& chip);

  Ledger ledger;
  UidSeries uid_series;
  JobSeries job_series, holder_series;
};

// What a change does to the stored totals, from the least to the most.
enum class Effect : uint8_t {
  kNone,    // Utilization, which is not stored, or levels that have been reached before.
  kDetail,  // A level, a frequency, a rejection, a source's state, energy, a clear or an incident.
  kUsage,   // Time or a counter.
};

// If the report were added to `ledger`.
Effect EffectOf(const Report& report, const Ledger& ledger);

}  // namespace accelstat
