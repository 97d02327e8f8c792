// What a virtual GPU is like. The .gpu files beside this header are compiled in.
#pragma once

#include <bitset>

#include "proto/abi/gpu_page.h"
#include "proto/base/status.h"

namespace accelstat {

struct GpuModel {
  std::string name;  // With gpu::kSimulatedMark.
  uint64_t memory_bytes = 0;
  uint32_t idle_mw = 0, full_mw = 0;
  uint64_t sample_period_ns = 200'000'000;
  uint32_t clock_khz = 1'500'000;
  std::bitset<gpu::kPartCount> lacks;  // What its NVML does not support.
};

std::string GpuChoices();  // For a command's help: "a100|h100|t4|FILE".
// A built-in name, or a file's path.
absl::StatusOr<GpuModel> LoadGpu(const std::string& choice);

}  // namespace accelstat
