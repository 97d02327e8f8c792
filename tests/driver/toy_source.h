#pragma once

#include "driver/sources/source.h"

namespace accelstat {

// A synthetic device on which uid 1000 runs one inference of 250 us for each sample.
class ToySource : public Source {
 public:
  DeviceInfo info() const override {
    return {.kind = "toy", .coverage = Coverage::Only({"inference_count"})};
  }

  void Sample() override {
    listener().OnReport({.firmware = {{.charges = {{.uid = 1000, .khz = 845'000, .time_us = 250}},
                                       .readings = {{"inference_count", 1}}}}});
  }
};

}  // namespace accelstat
