// How a network crosses the link: the payload of the command that loads it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "proto/base/status.h"

namespace accelstat {

inline constexpr size_t kMaxLayers = 65'536;
// With these, a network's cycles on any array of up to 4096x4096 fit in 64 bits.
inline constexpr uint64_t kMaxLayerSide = uint64_t{1} << 32;  // M, N and K are below this.
inline constexpr uint64_t kMaxNetworkMacs = uint64_t{1} << 50;

// The layers follow it.
struct NetworkHeader {
  uint64_t context = 0;
  uint64_t network = 0;
};

// An M x K input times K x N weights, at one byte an element.
struct LayerShape {
  uint32_t m = 0;
  uint32_t n = 0;
  uint32_t k = 0;
  uint32_t reserved = 0;
  uint64_t input_bytes = 0;
};

static_assert(sizeof(NetworkHeader) == 16 && sizeof(LayerShape) == 24);

absl::Status CheckLayers(std::span<const LayerShape> layers);

struct NetworkBytes {
  uint64_t weights = 0;
  uint64_t activations = 0;  // One layer's input and output at a time.

  void Add(uint64_t m, uint64_t n, uint64_t k, uint64_t input_bytes) {
    weights += k * n;
    activations = std::max(activations, input_bytes + m * n);
  }
};

}  // namespace accelstat
