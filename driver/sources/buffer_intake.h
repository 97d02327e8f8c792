#pragma once

#include "driver/report/rate_limit.h"
#include "driver/report/report.h"

namespace accelstat {

// For the sources that get usage buffers: decodes them, and lets tracers and the log know.
class BufferIntake {
 public:
  explicit BufferIntake(uint32_t device) : device_(device) {}

  // Fills in the metrics from their buffers.
  void Decode(FirmwareMetrics& metrics);

 private:
  uint32_t device_;
  RateLimit log_limit_;
};

}  // namespace accelstat
