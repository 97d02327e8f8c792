// The little of NVIDIA's management library that we use. It is loaded at run time, and its layouts
// are declared here, so the build needs nothing of NVIDIA's. Every call may block or wake a GPU.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "driver/report/report.h"
#include "proto/base/status.h"

namespace accelstat::nvml {

using Gpu = void*;

struct Listing {
  std::string uuid, name;
  std::string pci_address;  // As sysfs writes it, or empty.
};

// A process's percentages since the query before.
struct Sample {
  uint32_t pid;
  uint64_t timestamp_us;
  uint32_t sm, memory, encoder, decoder;
};

struct AccountingStats {
  uint32_t gpu_percent, memory_percent;
  uint64_t peak_bytes, time_ms, start_unix_us;
  uint32_t running, reserved[5];
};

static_assert(sizeof(Sample) == 32 && sizeof(AccountingStats) == 56);

// Errors: kUnimplemented for what the GPU or the library lacks, kNotFound, kPermissionDenied, and
// kUnavailable for a GPU that is lost. Any thread may call it.
class Library {
 public:
  // It is never unloaded, since a thread may be stuck in it.
  static absl::StatusOr<Library> Load();

  absl::StatusOr<std::vector<Listing>> List() const;
  std::string DriverVersion() const;
  absl::StatusOr<Gpu> Find(const std::string& uuid) const;

  // Of all kinds, by pid, with their memory if it is known.
  using Processes = std::map<uint32_t, std::optional<uint64_t>>;
  absl::StatusOr<Processes> RunningProcesses(Gpu gpu) const;
  // Those after that timestamp. Idle processes have none.
  absl::StatusOr<std::vector<Sample>> Samples(Gpu gpu, uint64_t after_us) const;
  std::optional<AccountingStats> Accounting(Gpu gpu, uint32_t pid) const;

  std::optional<uint32_t> BusyPercent(Gpu gpu) const;
  std::optional<RegionUse> Memory(Gpu gpu) const;
  std::optional<int32_t> TemperatureMc(Gpu gpu) const;
  std::optional<uint64_t> PowerUw(Gpu gpu) const;
  std::optional<uint64_t> EnergyUj(Gpu gpu) const;

 private:
  explicit Library(void* handle) : handle_(handle) {}

  template <typename... Args>
  absl::Status Call(const std::string& function, Args... args) const;
  absl::Status AddProcesses(const std::string& function, size_t entry_bytes, Gpu gpu,
                            Processes& processes) const;

  void* handle_;
};

}  // namespace accelstat::nvml
