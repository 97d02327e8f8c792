// `accelctl sim`, which has a file for each kind of input.
#pragma once

#include "firmware-sim/engine/timeline.h"
#include "tools/accelctl/network_input.h"
#include "tools/accelctl/sim/design_options.h"

namespace accelstat {

struct SimArgs {
  std::vector<std::string> files;  // Only networks can be several.
  std::string trace;
  DesignArgs design;  // Of these, only the chip also applies to a scenario.
  // Networks.
  NetworkOptions network_options;
  std::string report;
  bool layers = false, csv = false;
  // Scenarios.
  std::optional<std::chrono::nanoseconds> duration;
  uint32_t metrics_version = 2;
  std::string record;
  bool trace_detail = false;
};

// Opens the trace; null without --trace. Call it after reading the input, so that a bad input
// leaves an old trace intact.
using OpenTimeline = std::function<absl::StatusOr<Timeline*>()>;

// Each prints its result and returns the exit status.
absl::StatusOr<int> SimulateNetwork(const SimArgs& args, bool json, const OpenTimeline& open);
absl::StatusOr<int> SimulateProgram(const SimArgs& args, bool json, const OpenTimeline& open);
absl::StatusOr<int> SimulateScenario(const SimArgs& args, bool json, const OpenTimeline& open);

}  // namespace accelstat
