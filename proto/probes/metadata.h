// What a script's COUNTER_METADATA block says its counters count.
#pragma once

#include "proto/probes/script.h"

namespace accelstat::ct {

struct Counter {
  enum class Direction : uint8_t { kNone, kIn, kOut };  // Of a shim's DMA channel: in reads DDR.

  uint32_t column = 0;
  uint32_t row = 0;
  uint32_t number = 0;
  uint32_t channel = 0;
  std::string module;
  Direction direction{};
  std::string event;  // "running", "stalled", or as the block has it.
};

// Entry i of group ID describes `_i` in the probes that have `ts_ID`.
using CounterGroups = std::map<std::string, std::vector<Counter>>;

// Empty if the script has no block.
absl::StatusOr<CounterGroups> ParseMetadata(const Script& script);

}  // namespace accelstat::ct
