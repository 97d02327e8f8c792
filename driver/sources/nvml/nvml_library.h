// The little of NVIDIA's management library that we use. It is loaded at run time, and its layouts
// are declared here, so the build needs nothing of NVIDIA's. Every call may block or wake a GPU.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "driver/report/device_info.h"
#include "proto/base/status.h"

namespace accelstat::nvml {

using Gpu = void*;

struct Listing {
  uint32_t index = 0;
  std::string uuid, name;   // The first is empty if the GPU does not answer.
  std::string pci_address;  // As sysfs writes it, or empty.
  SensorSet sensors;
  absl::Status failure;
};

// Numbered as nvmlSamplingType_t.
enum class Engine : uint8_t { kSm = 1, kEncoder = 3, kDecoder = 4 };

// An engine's busy share since the sample before.
struct DeviceSample {
  uint64_t timestamp_us;
  uint32_t percent, unused;
};

// A process's mean percentages over the samples in question, and the time of its last one.
struct ProcessSample {
  uint32_t pid;
  uint64_t timestamp_us;
  uint32_t sm, memory, encoder, decoder;
};

struct AccountingStats {
  uint32_t gpu_percent, memory_percent;
  uint64_t peak_bytes, time_ms, start_unix_us;
  uint32_t running, reserved[5];
};

static_assert(sizeof(DeviceSample) == 16 && sizeof(ProcessSample) == 32 &&
              sizeof(AccountingStats) == 56);

struct RunningProcess {
  std::optional<uint64_t> memory_bytes;
  bool uses_mps = false;
};

// NVML from its start to its shutdown. Errors: kUnimplemented for what the GPU or the library
// lacks, kNotFound, kPermissionDenied, and kUnavailable for a GPU that is lost. Any thread may call
// it.
class Library {
 public:
  // kNotFound if the machine has no driver of NVIDIA's.
  static absl::StatusOr<std::shared_ptr<const Library>> Start();
  explicit Library(void* handle) : handle_(handle) {}
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  absl::StatusOr<std::vector<Listing>> List() const;
  std::string DriverVersion() const;
  // By its index, since the lookup by UUID fails for all GPUs once any is lost.
  absl::StatusOr<Gpu> Find(const Listing& listing) const;

  // Of all kinds, by pid.
  using Processes = std::map<uint32_t, RunningProcess>;
  absl::StatusOr<Processes> RunningProcesses(Gpu gpu) const;
  // All that the driver has kept, the oldest first.
  absl::StatusOr<std::vector<DeviceSample>> Ring(Gpu gpu, Engine engine) const;
  // Of the samples after that timestamp. Idle processes have none.
  absl::StatusOr<std::vector<ProcessSample>> ProcessSamples(Gpu gpu, uint64_t after_us) const;
  std::optional<AccountingStats> Accounting(Gpu gpu, uint32_t pid) const;

  std::optional<uint32_t> BusyPercent(Gpu gpu) const;
  std::optional<RegionUse> Memory(Gpu gpu) const;
  std::optional<int32_t> TemperatureMc(Gpu gpu) const;
  std::optional<uint64_t> PowerUw(Gpu gpu) const { return Milli("nvmlDeviceGetPowerUsage", gpu); }
  std::optional<uint64_t> PowerLimitUw(Gpu gpu) const {
    return Milli("nvmlDeviceGetEnforcedPowerLimit", gpu);
  }
  std::optional<uint64_t> EnergyUj(Gpu gpu) const;

 private:
  template <typename... Args>
  absl::Status Call(const std::string& function, Args... args) const;
  absl::StatusOr<Gpu> Open(uint32_t index, std::string& uuid) const;
  absl::Status AddProcesses(const std::string& function, size_t entry_bytes, Gpu gpu,
                            Processes& processes) const;
  std::optional<uint64_t> Milli(const char* function, Gpu gpu) const;

  void* handle_;
};

}  // namespace accelstat::nvml
