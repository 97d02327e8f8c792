#pragma once

#include <cstdlib>

#include "firmware-sim/workload/network.h"

namespace accelstat {

// Whatever a reader accepts must keep the promises of network.h.
inline void CheckNetwork(const Network& network) {
  if (network.layers.empty() || network.layers.size() > kMaxLayers) std::abort();
  __uint128_t macs = 0;
  for (const Layer& layer : network.layers) {
    for (const uint64_t side : {layer.m, layer.n, layer.k, layer.m_floor, layer.repeats}) {
      if (side == 0 || side >= kMaxLayerSide) std::abort();
    }
    if (layer.m_floor > layer.m || layer.input_elements == 0) std::abort();
    if (layer.weight_sets > layer.repeats || layer.output_depth > layer.k) std::abort();
    if (layer.window) {
      __uint128_t pixels = layer.window->batch;
      for (const WindowAxis& axis : layer.window->axes) {
        if (axis.stride == 0 || axis.dilation == 0) std::abort();
        pixels *= axis.outputs;
      }
      if (pixels != layer.m) std::abort();
    }
    macs += __uint128_t{layer.m} * layer.n * layer.k * layer.repeats;
    if (macs > kMaxNetworkMacs) std::abort();
  }
}

}  // namespace accelstat
