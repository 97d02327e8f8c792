#include "driver/sources/buffer_intake.h"

#include <spdlog/spdlog.h>

#include "driver/report/buffer_codec.h"
#include "proto/base/usdt.h"

namespace accelstat {

void BufferIntake::Decode(FirmwareMetrics& metrics) {
  for (const std::vector<uint8_t>& buffer : metrics.buffers) {
    const BufferHeader header = DecodeBuffer(buffer, metrics);
    if (header.ok()) {
      ACCEL_PROBE(buffer_accepted, device_, header.num_records, header.version);
      continue;
    }
    ACCEL_PROBE(buffer_rejected, device_, static_cast<int>(header.fault));
    if (!log_limit_.Allow()) continue;
    spdlog::warn("accel{}: buffer rejected: {}", device_, DescribeFault(header, buffer.size()));
  }
}

}  // namespace accelstat
