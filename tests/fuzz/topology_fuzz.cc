// Whatever the topology reader accepts must keep the promises of network.h.
#include <cstdlib>

#include "firmware-sim/workload/network.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace accelstat;
  const auto network = ParseTopology({reinterpret_cast<const char*>(data), size}, "fuzz.csv");
  if (!network.ok()) return 0;
  if (network->layers.empty() || network->layers.size() > kMaxLayers) std::abort();
  __uint128_t macs = 0;
  for (const Layer& layer : network->layers) {
    for (const uint64_t side : {layer.m, layer.n, layer.k, layer.m_floor}) {
      if (side == 0 || side >= kMaxLayerSide) std::abort();
    }
    if (layer.m_floor > layer.m || layer.input_elements == 0) std::abort();
    macs += __uint128_t{layer.m} * layer.n * layer.k;
  }
  if (macs > kMaxNetworkMacs) std::abort();
  return 0;
}
