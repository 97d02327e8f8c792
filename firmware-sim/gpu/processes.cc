// NVML's calls for processes, and for the driver's ring of samples.
#include <algorithm>
#include <chrono>
#include <map>
#include <span>
#include <utility>

#include "firmware-sim/gpu/layouts.h"
#include "firmware-sim/gpu/pages.h"

namespace accelstat::gpu {
namespace {

constexpr int kGpuSamples = 1, kEncoderSamples = 3, kDecoderSamples = 4;
constexpr uint32_t kNoInstance = UINT32_MAX;
constexpr size_t kMostEntryBytes = 64;

enum class Layout : uint8_t { kFirst, kLater };

std::span<const Process> ProcessesOf(const State& state) {
  return {state.processes, state.process_count};
}

// `count` has the caller's room, and gets the length of the list.
template <typename Entry>
int GiveList(const std::vector<Entry>& list, uint32_t* count, void* out,
             size_t entry_bytes = sizeof(Entry)) {
  const uint32_t room = std::exchange(*count, static_cast<uint32_t>(list.size()));
  if (list.size() > (out == nullptr ? 0 : room)) return kInsufficientSize;
  for (size_t i = 0; i < list.size(); ++i) {
    char* place = static_cast<char*>(out) + i * entry_bytes;
    std::memset(place, 0, entry_bytes);
    std::memcpy(place, &list[i], std::min(entry_bytes, sizeof(Entry)));
  }
  return kSuccess;
}

int GiveProcesses(Gpu* gpu, ProcessKind kind, Layout layout, uint32_t* count, char* out) {
  return Ask(gpu, kProcesses, count, [&](const State& state) {
    std::vector<ProcessInfo> list;
    for (const Process& process : ProcessesOf(state)) {
      if ((process.kinds & kind) != 0)
        list.push_back({process.pid, process.memory_bytes, kNoInstance, kNoInstance});
    }
    return GiveList(list, count, out,
                    layout == Layout::kFirst
                        ? offsetof(ProcessInfo, gpu_instance)
                        : std::min<size_t>(state.process_entry_bytes, kMostEntryBytes));
  });
}

// A caller that names a time after the simulated date has taken it from the wall clock, as in
// "since a second ago". Its samples are dated as if the simulated present were now.
std::vector<Sample> SamplesAfter(const State& state, uint64_t after_us) {
  const auto wall_us = static_cast<uint64_t>(std::chrono::system_clock::now().time_since_epoch() /
                                             std::chrono::microseconds(1));
  const uint64_t shift_us = after_us > state.now_us ? wall_us - std::min(wall_us, state.now_us) : 0;
  std::vector<Sample> samples;
  for (Sample sample : std::span(state.samples, state.sample_count)) {
    if (sample.at_us > state.now_us || sample.at_us + kRingUs <= state.now_us) continue;
    sample.at_us += shift_us;
    if (sample.at_us > after_us) samples.push_back(sample);
  }
  return samples;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
ACCEL_NVML nvmlDeviceGetComputeRunningProcesses_v3(Gpu* gpu, uint32_t* count, char* out) {
  return GiveProcesses(gpu, kCompute, Layout::kLater, count, out);
}
ACCEL_NVML nvmlDeviceGetComputeRunningProcesses_v2(Gpu* gpu, uint32_t* count, char* out) {
  return GiveProcesses(gpu, kCompute, Layout::kLater, count, out);
}
ACCEL_NVML nvmlDeviceGetComputeRunningProcesses(Gpu* gpu, uint32_t* count, char* out) {
  return GiveProcesses(gpu, kCompute, Layout::kFirst, count, out);
}
ACCEL_NVML nvmlDeviceGetGraphicsRunningProcesses_v3(Gpu* gpu, uint32_t* count, char* out) {
  return GiveProcesses(gpu, kGraphics, Layout::kLater, count, out);
}
ACCEL_NVML nvmlDeviceGetGraphicsRunningProcesses_v2(Gpu* gpu, uint32_t* count, char* out) {
  return GiveProcesses(gpu, kGraphics, Layout::kLater, count, out);
}
ACCEL_NVML nvmlDeviceGetGraphicsRunningProcesses(Gpu* gpu, uint32_t* count, char* out) {
  return GiveProcesses(gpu, kGraphics, Layout::kFirst, count, out);
}
ACCEL_NVML nvmlDeviceGetMPSComputeRunningProcesses_v3(Gpu* gpu, uint32_t* count, char* out) {
  return GiveProcesses(gpu, kMpsClient, Layout::kLater, count, out);
}
ACCEL_NVML nvmlDeviceGetMPSComputeRunningProcesses_v2(Gpu* gpu, uint32_t* count, char* out) {
  return GiveProcesses(gpu, kMpsClient, Layout::kLater, count, out);
}
ACCEL_NVML nvmlDeviceGetMPSComputeRunningProcesses(Gpu* gpu, uint32_t* count, char* out) {
  return GiveProcesses(gpu, kMpsClient, Layout::kFirst, count, out);
}

ACCEL_NVML nvmlDeviceGetSamples(Gpu* gpu, int kind, uint64_t after_us, int* type, uint32_t* count,
                                DeviceSample* out) {
  return Ask(gpu, kSamples, count, [&](const State& state) -> int {
    if (type == nullptr) return kInvalidArgument;
    if (kind != kGpuSamples && kind != kEncoderSamples && kind != kDecoderSamples)
      return kNotSupported;
    *type = kUnsignedInt;
    if (out == nullptr) {
      *count = kMostSamples;
      return kSuccess;
    }
    std::vector<DeviceSample> list;
    for (const Sample& sample : SamplesAfter(state, after_us)) {
      list.push_back({sample.at_us, kind == kGpuSamples ? sample.percent : 0});
    }
    return list.empty() ? kNotFound : GiveList(list, count, out);
  });
}

// Each process's mean over the samples in question, with the time of its last one.
ACCEL_NVML nvmlDeviceGetProcessUtilization(Gpu* gpu, ProcessSample* out, uint32_t* count,
                                           uint64_t after_us) {
  return Ask(gpu, kSamples, count, [&](const State& state) -> int {
    const std::vector<Sample> samples = SamplesAfter(state, after_us);
    std::map<uint32_t, Sample> sums;
    for (const Sample& sample : samples) {
      if (sample.pid == 0 || sample.percent == 0) continue;
      sums[sample.pid].at_us = sample.at_us;
      sums[sample.pid].percent += sample.percent;
    }
    std::vector<ProcessSample> list;
    list.reserve(sums.size());
    for (const auto& [pid, sum] : sums) {
      list.push_back({pid, sum.at_us, static_cast<uint32_t>(sum.percent / samples.size())});
    }
    return list.empty() ? kNotFound : GiveList(list, count, out);
  });
}

ACCEL_NVML nvmlDeviceGetAccountingMode(Gpu* gpu, int* enabled) {
  return Give(gpu, kAccounting, enabled, [](const State&) { return 1; });
}
ACCEL_NVML nvmlDeviceGetAccountingBufferSize(Gpu* gpu, uint32_t* out) {
  return Give(gpu, kAccounting, out, [](const State&) { return kMostProcesses; });
}
ACCEL_NVML nvmlDeviceGetAccountingPids(Gpu* gpu, uint32_t* count, uint32_t* out) {
  return Ask(gpu, kAccounting, count, [&](const State& state) {
    std::vector<uint32_t> pids;
    for (const Process& process : ProcessesOf(state)) {
      if (process.start_us != 0) pids.push_back(process.pid);
    }
    return GiveList(pids, count, out);
  });
}
ACCEL_NVML nvmlDeviceGetAccountingStats(Gpu* gpu, uint32_t pid, AccountingStats* out) {
  return Ask(gpu, kAccounting, out, [&](const State& state) {
    for (const Process& process : ProcessesOf(state)) {
      if (process.pid != pid || process.start_us == 0) continue;
      *out = {process.life_percent, 0, process.memory_bytes, 0, process.start_us, 1};
      return kSuccess;
    }
    return kNotFound;
  });
}
// NOLINTEND(readability-identifier-naming)

}  // namespace accelstat::gpu
