// How a convolution's filter passes over its input. It tells which elements of the layer's M x K
// input matrix are the same stored word.
#pragma once

#include <cstdint>
#include <vector>

namespace accelstat {

// Output `o` reads the positions o x stride + tap x dilation - padding, for each tap. Those outside
// the input are zeros, and are not stored.
struct WindowAxis {
  uint64_t size = 1;  // Of the input.
  uint64_t taps = 1;  // The filter's size.
  uint64_t outputs = 1;
  uint64_t stride = 1;
  uint64_t dilation = 1;
  uint64_t padding = 0;  // Before the input.

  // The positions from the first that is read to the last. UINT64_MAX if that does not fit.
  uint64_t extent() const {
    const __uint128_t last = __uint128_t{outputs - 1} * stride + __uint128_t{taps - 1} * dilation;
    return last < UINT64_MAX ? static_cast<uint64_t>(last) + 1 : UINT64_MAX;
  }
  // The positions that the input lacks, on both sides together.
  uint64_t overhang() const { return extent() > size ? extent() - size : 0; }
};

// M runs through the batch and then the axes' outputs; K through the axes' taps and then the
// channels. In both, the last changes fastest.
struct Window {
  uint64_t batch = 1;
  std::vector<WindowAxis> axes;  // Such as height and width.
  uint64_t channels = 1;         // Of one group.
};

}  // namespace accelstat
