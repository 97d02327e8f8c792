#include "firmware-sim/workload/layers.h"

#include <utility>

#include "proto/base/text.h"

namespace accelstat {
namespace {

WindowAxis WithinInput(WindowAxis axis) {
  if (axis.overhang() > 0) --axis.outputs;
  return axis;
}

}  // namespace

uint64_t SaturatingProduct(uint64_t a, uint64_t b, uint64_t c) {
  uint64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || __builtin_mul_overflow(product, c, &product)) {
    return UINT64_MAX;
  }
  return product;
}

absl::Status LayerList::AddConv(std::string name, const ConvShape& shape) {
  if (shape.filter_height > shape.height || shape.filter_width > shape.width) {
    return Invalid(
        "layer {}: the {}x{} filter is larger than the {}x{} input; include any padding in the "
        "input's size",
        Quote(name), shape.filter_height, shape.filter_width, shape.height, shape.width);
  }
  const auto axis = [](uint64_t size, uint64_t taps, uint64_t stride) {
    return WindowAxis{size, taps, (size - taps + stride - 1) / stride + 1, stride};
  };
  const WindowAxis down = axis(shape.height, shape.filter_height, shape.stride);
  const WindowAxis across =
      axis(shape.width, shape.filter_width, shape.stride_width.value_or(shape.stride));
  return Add({.name = std::move(name),
              .m = SaturatingProduct(down.outputs, across.outputs),
              .n = shape.filters,
              .k = SaturatingProduct(shape.filter_height, shape.filter_width, shape.channels),
              .m_floor = SaturatingProduct(WithinInput(down).outputs, WithinInput(across).outputs),
              .input_elements = SaturatingProduct(shape.height, shape.width, shape.channels),
              .window = Window{.axes = {down, across}, .channels = shape.channels}});
}

Layer RoundedDown(Layer layer) {
  if (std::exchange(layer.m, layer.m_floor) == layer.m_floor || !layer.window) return layer;
  for (WindowAxis& axis : layer.window->axes) axis = WithinInput(axis);
  return layer;
}

absl::Status LayerList::AddGemm(std::string name, uint64_t m, uint64_t n, uint64_t k) {
  return Add({.name = std::move(name),
              .m = m,
              .n = n,
              .k = k,
              .m_floor = m,
              .input_elements = SaturatingProduct(m, k)});
}

absl::Status LayerList::Add(Layer layer) {
  if (layers_.size() == kMaxLayers) return Invalid("more than the limit of {} layers", kMaxLayers);
  if (layer.m >= kMaxLayerSide || layer.n >= kMaxLayerSide || layer.k >= kMaxLayerSide) {
    return Invalid("layer {}: output pixels and weights per filter must each be below 2^32",
                   Quote(layer.name));
  }
  if (SaturatingProduct(layer.m, layer.repeats) >= kMaxLayerSide) {
    return Invalid("layer {}: its rows over all groups, heads or steps must be below 2^32",
                   Quote(layer.name));
  }
  const uint64_t macs = SaturatingProduct(layer.m * layer.n, layer.k, layer.repeats);
  if (macs > kMaxNetworkMacs - macs_) {
    return Invalid("layer {} takes the network past the limit of 2^50 multiply-accumulates",
                   Quote(layer.name));
  }
  if (layer.input_elements > kMaxNetworkMacs) {
    return Invalid("layer {}: the input is past the limit of 2^50 elements", Quote(layer.name));
  }
  macs_ += macs;
  layers_.push_back(std::move(layer));
  return absl::OkStatus();
}

}  // namespace accelstat
