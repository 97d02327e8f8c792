// The synthetic rio recording that tests/data/recordings/make_v1.py writes.
#pragma once

#include "tests/e2e/harness/harness.h"

namespace accelstat {

// It starts at 100 inferences, adds 3 at 1 s and 20 at 2 s, and ends at 3 s.
inline std::string SamplePath() { return SourcePath("tests/data/recordings/v1.rec"); }

// A chunk is 24 bytes and its payload: 15, 60, 24, 60, 0, 60 and 0 bytes.
inline constexpr size_t kSampleChunkStarts[] = {0, 16, 55, 139, 187, 271, 295, 379};

inline Json Totals(Json snapshot) {
  snapshot["device"] = Json{snapshot["device"]["chip"], snapshot["device"]["metrics_version"]};
  return snapshot;
}

inline Json ReplayedTotals(const std::string& files) {
  return Totals(Json::parse(Shell("accelctl replay --json " + files).out));
}

}  // namespace accelstat
