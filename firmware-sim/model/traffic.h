// The bytes that a layer moves to and from DRAM.
#pragma once

#include <cstdint>

#include "firmware-sim/model/mapping.h"
#include "firmware-sim/workload/network.h"

namespace accelstat {

inline constexpr uint64_t kDramBeatBytes = 8;

struct DramTraffic {
  uint64_t input_bytes = 0;
  uint64_t weight_bytes = 0;
  uint64_t output_bytes = 0;
};

// What a layer must move however large the SRAMs are: each operand that does not stay on the chip,
// once and in whole beats.
inline DramTraffic CompulsoryDramTraffic(const Layer& layer) {
  const auto in_beats = [](uint64_t bytes) {
    return CeilDiv(bytes, kDramBeatBytes) * kDramBeatBytes;
  };
  const Placement& placed = layer.placement;
  return {in_beats(layer.dram_input_bytes()), in_beats(layer.weight_bytes()),
          in_beats(std::max(placed.output_on_chip != 0 ? 0 : layer.output_elements(),
                            layer.leaving_bytes))};
}

}  // namespace accelstat
