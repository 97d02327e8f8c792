// What `accelctl sim` says about an inference on a chip: how long it takes, and why.
#pragma once

#include "firmware-sim/model/latency.h"
#include "proto/formats/json.h"

namespace accelstat {

struct LatencyReport {
  const Chip& chip;
  const Network& network;
  Latency latency;

  // "2.35", or "at least 2.35" if the host has work too.
  std::string Milliseconds() const;
  // "compute", "link", or the operand.
  const char* BoundName(const LayerTime& time) const;
  std::string Text() const;
  std::vector<std::string> Notes() const;
  // Each adds members to a JSON object.
  void AddTotals(JsonValue& json) const;
  void AddLayer(size_t index, JsonValue& json) const;
};

}  // namespace accelstat
