// Turns the shapes that people write into layers, within the limits of network.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "firmware-sim/workload/network.h"

namespace accelstat {

// UINT64_MAX stands for any product that does not fit, and is past every limit.
uint64_t SaturatingProduct(uint64_t a, uint64_t b, uint64_t c = 1);

// Every size is from 1 to kMaxLayerSide - 1. The input is not padded.
struct ConvShape {
  uint64_t height, width, filter_height, filter_width, channels, filters, stride;
  std::optional<uint64_t> stride_width;  // If it is not `stride` too.
};

// The layer by EQueue's rule: without the outputs whose window passes the input's edge.
Layer RoundedDown(Layer layer);

// A network under construction. Errors name no place: the caller knows it.
class LayerList {
 public:
  absl::Status AddConv(std::string name, const ConvShape& shape);
  absl::Status AddGemm(std::string name, uint64_t m, uint64_t n, uint64_t k);
  absl::Status Add(Layer layer);

  size_t size() const { return layers_.size(); }
  std::vector<Layer> Take() && { return std::move(layers_); }

 private:
  std::vector<Layer> layers_;
  uint64_t macs_ = 0;
};

}  // namespace accelstat
