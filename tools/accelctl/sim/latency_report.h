// What `accelctl sim` says about an inference on a chip with a host link: how long it takes, and
// why.
#pragma once

#include "firmware-sim/model/host_link.h"
#include "proto/formats/json.h"

namespace accelstat {

struct LatencyReport {
  const Chip& chip;
  const Network& network;
  Latency latency;

  std::string Text() const;
  // Each adds members to a JSON object.
  void AddTotals(JsonValue& json) const;
  void AddLayer(size_t index, JsonValue& json) const;
};

}  // namespace accelstat
