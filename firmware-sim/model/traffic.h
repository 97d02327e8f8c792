// Bytes moved, at one byte an element.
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

// What a layer must move however large the SRAMs are: each operand once, in whole beats.
inline DramTraffic CompulsoryDramTraffic(const Layer& layer) {
  const auto in_beats = [](uint64_t bytes) {
    return CeilDiv(bytes, kDramBeatBytes) * kDramBeatBytes;
  };
  return {in_beats(layer.input_elements), in_beats(layer.weight_elements()),
          in_beats(layer.output_elements())};
}

}  // namespace accelstat
