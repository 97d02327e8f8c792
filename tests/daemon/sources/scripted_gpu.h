// A GPU of our libnvidia-ml.so.1 whose page the test writes itself, for what no stated use shows:
// MPS, samples that name nobody, and the errors and oddities of real drivers.
#pragma once

#include <dlfcn.h>

#include "driver/sources/nvml/nvml.h"
#include "proto/abi/gpu_page_file.h"
#include "tests/driver/sources/read_device.h"
#include "tests/e2e/harness/harness.h"

namespace accelstat {

inline std::string NvmlFolderOfBuild() { return ProgramPath("../lib/accelstat/nvml"); }

// It has samples and processes, and lacks all else until the test clears that error.
struct ScriptedGpu : gpu::State {
  static constexpr int kSampleMs = 200;

  ScriptedGpu(const std::string& folder, uint32_t index)
      : page(Must(GpuPageFile::Create(folder, index))) {
    std::strcpy(name, "Scripted GPU");
    SetSerial(index + 1);
    for (const gpu::Part part :
         {gpu::kUtilization, gpu::kMemory, gpu::kPower, gpu::kEnergy, gpu::kTemperature}) {
      errors[part] = gpu::kNotSupported;
    }
    Publish();
  }

  void SetSerial(uint32_t serial) { fmt::format_to(uuid, "GPU-{:08}", serial); }
  void SetProcesses(const std::vector<gpu::Process>& all) {
    process_count = static_cast<uint32_t>(std::ranges::copy(all, processes).out - processes);
  }
  void TakeSample(int64_t unix_us, int pid, int busy_percent) {
    if (sample_count == gpu::kMostSamples) std::shift_left(samples, samples + sample_count--, 1);
    samples[sample_count++] = {static_cast<uint64_t>(unix_us), static_cast<uint32_t>(pid),
                               static_cast<uint32_t>(busy_percent)};
  }
  void Publish(int64_t unix_us = UnixUs()) {
    now_us = static_cast<uint64_t>(unix_us);
    page->Publish(*this);
  }

  std::unique_ptr<GpuPageFile> page;
};

// The one GPU that this process's own NVML source finds.
inline ScriptedGpu GpuInThisProcess(const FakeHost& host) {
  const std::string folder = host.sysfs() + "/../gpus";
  setenv(gpu::kFolderVariable, folder.c_str(), 1);
  EXPECT_NE(dlopen((NvmlFolderOfBuild() + "/libnvidia-ml.so.1").c_str(), RTLD_NOW), nullptr);
  return {folder, 0};
}

inline gpu::Process Computes(uint32_t pid, uint64_t bytes = 1) {
  return {pid, gpu::kCompute, bytes};
}

}  // namespace accelstat
