// NVML's calls that start it, and find and name the GPUs.
#include <strings.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <string>

#include "firmware-sim/gpu/layouts.h"
#include "firmware-sim/gpu/pages.h"

namespace accelstat::gpu {
namespace {

// Programs compare these, so they look like those of a driver that has all that we answer.
constexpr char kDriverVersion[] = "580.00.00", kNvmlVersion[] = "13.580.00.00";
constexpr int kCudaVersion = 13'000;
constexpr uint32_t kNvidiaVendor = 0x10DE;

int GiveText(const std::string& text, char* out, uint32_t size) {
  if (out == nullptr) return kInvalidArgument;
  if (text.size() >= size) return kInsufficientSize;
  out[text.copy(out, size)] = '\0';
  return kSuccess;
}

// As with the real driver, any GPU that is lost fails the search.
template <typename Matches>
int FindGpu(const char* text, Gpu** out, const Matches& matches) {
  std::vector<Gpu*> gpus;
  if (const int code = ListGpus(gpus); code != kSuccess) return code;
  if (text == nullptr || out == nullptr) return kInvalidArgument;
  int found = kNotFound;
  for (Gpu* gpu : gpus) {
    State state;
    if (const int code = Read(gpu, kDevice, state); code != kSuccess) return code;
    if (!matches(state)) continue;
    *out = gpu;
    found = kSuccess;
  }
  return found;
}

int GivePciInfo(Gpu* gpu, PciInfo* out, size_t bytes) {
  return Ask(gpu, kDevice, out, [&](const State& state) {
    PciInfo info{.bus = state.pci_bus % 256, .device_id = kNvidiaVendor};
    std::snprintf(info.short_id, sizeof info.short_id, "0000:%02X:00.0", info.bus);
    std::snprintf(info.id, sizeof info.id, "00000000:%02X:00.0", info.bus);
    std::memcpy(out, &info, bytes);
    return kSuccess;
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
ACCEL_NVML nvmlInit_v2() { return Init(); }
ACCEL_NVML nvmlInit() { return Init(); }
ACCEL_NVML nvmlInitWithFlags(uint32_t) { return Init(); }
ACCEL_NVML nvmlShutdown() { return Shutdown(); }

extern "C" [[gnu::visibility("default")]] const char* nvmlErrorString(int code) {
  constexpr std::pair<int, const char*> kTexts[] = {
      {kSuccess, "Success"},
      {kUninitialized, "Uninitialized"},
      {kInvalidArgument, "Invalid Argument"},
      {kNotSupported, "Not Supported"},
      {kNotFound, "Not Found"},
      {kInsufficientSize, "Insufficient Size"},
      {kDriverNotLoaded, "Driver Not Loaded"},
      {kTimeout, "Timeout"},
      {kGpuIsLost, "GPU is lost"},
      {kVersionMismatch, "Argument Version Mismatch"}};
  const auto* found = std::ranges::find(kTexts, code, [](const auto& one) { return one.first; });
  return found != std::end(kTexts) ? found->second : "Unknown Error";
}

ACCEL_NVML nvmlSystemGetDriverVersion(char* out, uint32_t size) {
  std::vector<Gpu*> gpus;
  const int code = ListGpus(gpus);
  return code != kSuccess ? code : GiveText(kDriverVersion, out, size);
}
ACCEL_NVML nvmlSystemGetNVMLVersion(char* out, uint32_t size) {
  return GiveText(kNvmlVersion, out, size);
}
ACCEL_NVML nvmlSystemGetCudaDriverVersion_v2(int* out) {
  if (out != nullptr) *out = kCudaVersion;
  return out != nullptr ? kSuccess : kInvalidArgument;
}
ACCEL_NVML nvmlSystemGetCudaDriverVersion(int* out) {
  return nvmlSystemGetCudaDriverVersion_v2(out);
}
ACCEL_NVML nvmlSystemGetProcessName(uint32_t pid, char* out, uint32_t size) {
  std::ifstream file("/proc/" + std::to_string(pid) + "/cmdline");
  std::string name;
  if (size == 0) return kInvalidArgument;
  return std::getline(file, name, '\0') ? GiveText(name.substr(0, size - 1), out, size) : kNotFound;
}

ACCEL_NVML nvmlDeviceGetCount_v2(uint32_t* out) {
  std::vector<Gpu*> gpus;
  if (const int code = ListGpus(gpus); code != kSuccess) return code;
  if (out == nullptr) return kInvalidArgument;
  *out = static_cast<uint32_t>(gpus.size());
  return kSuccess;
}
ACCEL_NVML nvmlDeviceGetCount(uint32_t* out) { return nvmlDeviceGetCount_v2(out); }

ACCEL_NVML nvmlDeviceGetHandleByIndex_v2(uint32_t index, Gpu** out) {
  std::vector<Gpu*> gpus;
  if (const int code = ListGpus(gpus); code != kSuccess) return code;
  if (index >= gpus.size()) return kInvalidArgument;
  return Give(gpus[index], kDevice, out, [&](const State&) { return gpus[index]; });
}
ACCEL_NVML nvmlDeviceGetHandleByIndex(uint32_t index, Gpu** out) {
  return nvmlDeviceGetHandleByIndex_v2(index, out);
}
ACCEL_NVML nvmlDeviceGetHandleByUUID(const char* uuid, Gpu** out) {
  return FindGpu(uuid, out,
                 [uuid](const State& state) { return strcasecmp(uuid, state.uuid) == 0; });
}
ACCEL_NVML nvmlDeviceGetHandleByPciBusId_v2(const char* id, Gpu** out) {
  return FindGpu(id, out, [id](const State& state) {
    char end[16];
    const auto bytes =
        static_cast<size_t>(std::snprintf(end, sizeof end, "%02x:00.0", state.pci_bus));
    return std::strlen(id) >= bytes && strcasecmp(id + std::strlen(id) - bytes, end) == 0;
  });
}
ACCEL_NVML nvmlDeviceGetHandleByPciBusId(const char* id, Gpu** out) {
  return nvmlDeviceGetHandleByPciBusId_v2(id, out);
}

ACCEL_NVML nvmlDeviceGetName(Gpu* gpu, char* out, uint32_t size) {
  return Ask(gpu, kDevice, out,
             [&](const State& state) { return GiveText(state.name, out, size); });
}
ACCEL_NVML nvmlDeviceGetUUID(Gpu* gpu, char* out, uint32_t size) {
  return Ask(gpu, kDevice, out,
             [&](const State& state) { return GiveText(state.uuid, out, size); });
}
ACCEL_NVML nvmlDeviceGetIndex(Gpu* gpu, uint32_t* out) {
  std::vector<Gpu*> gpus;
  if (const int code = ListGpus(gpus); code != kSuccess) return code;
  return Give(gpu, kDevice, out,
              [&](const State&) { return std::ranges::find(gpus, gpu) - gpus.begin(); });
}
ACCEL_NVML nvmlDeviceGetMinorNumber(Gpu* gpu, uint32_t* out) {
  return Give(gpu, kDevice, out, [gpu](const State&) { return MinorNumberOf(gpu); });
}
ACCEL_NVML nvmlDeviceGetPciInfo_v3(Gpu* gpu, PciInfo* out) {
  return GivePciInfo(gpu, out, sizeof *out);
}
ACCEL_NVML nvmlDeviceGetPciInfo_v2(Gpu* gpu, PciInfo* out) {
  return GivePciInfo(gpu, out, offsetof(PciInfo, id));
}
ACCEL_NVML nvmlDeviceGetPciInfo(Gpu* gpu, PciInfo* out) {
  return nvmlDeviceGetPciInfo_v2(gpu, out);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace accelstat::gpu
