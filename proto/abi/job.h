// How a network crosses the link: the payloads of the commands that load it.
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

// Where a layer's operands lie. With zeros, each passes through DRAM at a byte an element.
struct Placement {
  uint8_t weight_bits = 0;  // From 1 to 8. Anything else means 8.
  uint8_t input_on_chip = 0;
  uint8_t output_on_chip = 0;
  uint8_t reserved = 0;

  uint64_t bits() const { return weight_bits >= 1 && weight_bits < 8 ? weight_bits : 8; }
  uint64_t WeightBytes(uint64_t elements) const {
    return elements / 8 * bits() + (elements % 8 * bits() + 7) / 8;
  }
};

// An M x K input times K x N weights.
struct LayerShape {
  uint32_t m = 0;
  uint32_t n = 0;
  uint32_t k = 0;
  Placement placement;
  uint64_t input_bytes = 0;
};

// The payload of kDetailNetwork, which may follow a kLoadNetwork. A LayerDetails for each layer
// follows it. Firmware that does not know the command still does as many multiplications, because
// a LayerShape's `m` covers all of the layer's repeats.
struct NetworkDetails {
  uint64_t network = 0;
  uint64_t input_bytes = 0;  // From the host and back to it, in one inference. 0 if not known.
  uint64_t output_bytes = 0;
};

struct LayerDetails {
  uint32_t repeats = 1;       // The layer is this many products, each of m / repeats rows.
  uint32_t weight_sets = 1;   // The different K x N matrices of weights among them.
  uint32_t output_depth = 1;  // Outputs for each of the M x N, as in a depthwise convolution.
};

static_assert(sizeof(NetworkHeader) == 16 && sizeof(LayerShape) == 24);
static_assert(sizeof(NetworkDetails) == 24 && sizeof(LayerDetails) == 12);

absl::Status CheckLayers(std::span<const LayerShape> layers);
absl::Status CheckDetails(const NetworkDetails& network);
// `rows` and `k` are those of its LayerShape.
absl::Status CheckDetails(const LayerDetails& layer, uint64_t rows, uint64_t k);

// The memory that a network takes on the device.
struct NetworkBytes {
  uint64_t weights = 0;
  uint64_t activations = 0;  // One layer's input and output at a time.

  void Add(uint64_t weight_bytes, uint64_t input_bytes, uint64_t output_bytes) {
    weights += weight_bytes;
    activations = std::max(activations, input_bytes + output_bytes);
  }
};

}  // namespace accelstat
