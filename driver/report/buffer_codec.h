// Between FirmwareMetrics and the Edge TPU's usage buffers. Firmware, dumps, recordings and the
// state all hold such buffers, and this is the one place that knows what their records mean.
#pragma once

#include <vector>

#include "driver/report/report.h"
#include "proto/abi/usage_buffer.h"

namespace accelstat {

// Appends the usage in `buffer`, which must be a private copy, to `metrics`. If the header returned
// is not ok, only a rejection was appended.
BufferHeader DecodeBuffer(Bytes buffer, FirmwareMetrics& metrics);

// Buffers that decode to these metrics: those that they came from, or else new ones.
std::vector<std::vector<uint8_t>> BuffersOf(const FirmwareMetrics& metrics);

}  // namespace accelstat
