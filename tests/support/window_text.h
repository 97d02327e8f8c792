#pragma once

#include <fmt/format.h>

#include "firmware-sim/workload/network.h"

namespace accelstat {

// "BATCH, AXIS, ..., CHANNELS" of the first layer, each axis as "PADDING+SIZE TAPS/DILATION
// OUTPUTS/STRIDE".
inline std::string WindowText(const Network& network) {
  const std::optional<Window>& window = network.layers.at(0).window;
  if (!window) return "none";
  std::string text = std::to_string(window->batch);
  for (const WindowAxis& axis : window->axes) {
    text += fmt::format(", {}+{} {}/{} {}/{}", axis.padding, axis.size, axis.taps, axis.dilation,
                        axis.outputs, axis.stride);
  }
  return fmt::format("{}, {}", text, window->channels);
}

}  // namespace accelstat
