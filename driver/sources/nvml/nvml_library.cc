#include "driver/sources/nvml/nvml_library.h"

#include <dlfcn.h>

#include <algorithm>

#include "proto/abi/usage_buffer.h"
#include "proto/base/text.h"

namespace accelstat::nvml {
namespace {

constexpr char kLibraryName[] = "libnvidia-ml.so.1";
constexpr uint32_t kMaxGpus = 256;
constexpr uint32_t kFirstEntries = 256, kMaxEntries = 1 << 16;
constexpr size_t kMaxEntryBytes = 64;
constexpr uint8_t kUntouched = 0xA5;

absl::Status StatusOfCode(int code) {
  switch (code) {
    case 0:
      return absl::OkStatus();
    case 3:
    case 13:
      return absl::UnimplementedError("it is not supported");
    case 4:
      return absl::PermissionDeniedError("permission denied");
    case 6:
      return absl::NotFoundError("it is not found");
    case 7:
      return absl::OutOfRangeError("the list is too long");
    case 9:
      return absl::FailedPreconditionError("NVIDIA's kernel driver is not loaded");
    case 15:
      return absl::UnavailableError("the GPU has fallen off the bus; see the kernel's log");
    case 18:
      return absl::FailedPreconditionError(
          "the library and the kernel driver differ in version; reboot to finish the upgrade");
    default:
      return Error(absl::StatusCode::kUnknown, "error {}", code);
  }
}

// Some drivers write larger entries than their header declares, so go by how far they have written.
size_t EntryBytesIn(const std::vector<uint8_t>& bytes, size_t count, size_t capacity,
                    size_t declared) {
  size_t written = bytes.size();
  while (written > 0 && bytes[written - 1] == kUntouched) --written;
  if (written > count * kMaxEntryBytes) count = capacity;  // It has cleared the unused ones too.
  const size_t words = (written + 8 * count - 1) / (8 * count);
  return std::max(declared, 8 * words);
}

struct PciInfo {
  char legacy_id[16];
  uint32_t domain, bus, device, ids[2];
  char id[32];
};

}  // namespace

template <typename... Args>
absl::Status Library::Call(const std::string& function, Args... args) const {
  void* symbol = dlsym(handle_, function.c_str());
  if (symbol == nullptr) return At(function, absl::UnimplementedError("the library lacks it"));
  return At(function, StatusOfCode(reinterpret_cast<int (*)(Args...)>(symbol)(args...)));
}

absl::StatusOr<Library> Library::Load() {
  void* handle = dlopen(kLibraryName, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    return Error(absl::StatusCode::kNotFound, "{}; it comes with NVIDIA's driver",
                 Printable(dlerror()));
  }
  const Library library(handle);
  ACCEL_TRY(At(kLibraryName, library.Call("nvmlInit_v2")));
  return library;
}

absl::StatusOr<std::vector<Listing>> Library::List() const {
  uint32_t count = 0;
  ACCEL_TRY(Call("nvmlDeviceGetCount_v2", &count));
  std::vector<Listing> listings;
  absl::Status failure;
  for (uint32_t index = 0; index < std::min(count, kMaxGpus); ++index) {
    Gpu gpu = nullptr;
    char uuid[97] = "", name[97] = "nvidia";
    absl::Status status = Call("nvmlDeviceGetHandleByIndex_v2", index, &gpu);
    if (status.ok()) status = Call("nvmlDeviceGetUUID", gpu, +uuid, 96u);
    failure.Update(status);
    if (!status.ok()) continue;  // One bad GPU must not hide the others.
    Call("nvmlDeviceGetName", gpu, +name, 96u).IgnoreError();
    Listing& listing = listings.emplace_back(Listing{Printable(uuid), name});
    if (PciInfo pci{}; Call("nvmlDeviceGetPciInfo_v3", gpu, &pci).ok()) {
      listing.pci_address = fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device);
    }
  }
  if (listings.empty()) ACCEL_TRY(failure);
  return listings;
}

std::string Library::DriverVersion() const {
  char version[81] = "none";
  Call("nvmlSystemGetDriverVersion", +version, 80u).IgnoreError();
  return Printable(version);
}

absl::StatusOr<Gpu> Library::Find(const std::string& uuid) const {
  Gpu gpu = nullptr;
  absl::Status status = Call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &gpu);
  if (status.ok()) return gpu;
  if (!absl::IsUnimplemented(status)) return status;
  uint32_t count = 0;
  ACCEL_TRY(Call("nvmlDeviceGetCount_v2", &count));
  for (uint32_t index = 0; index < std::min(count, kMaxGpus); ++index) {
    char found[97] = "";
    if (Call("nvmlDeviceGetHandleByIndex_v2", index, &gpu).ok() &&
        Call("nvmlDeviceGetUUID", gpu, +found, 96u).ok() && found == uuid) {
      return gpu;
    }
  }
  return absl::NotFoundError("NVML no longer lists it");
}

absl::Status Library::AddProcesses(const std::string& function, size_t entry_bytes, Gpu gpu,
                                   Processes& processes) const {
  for (uint32_t capacity = kFirstEntries; capacity <= kMaxEntries; capacity *= 4) {
    std::vector<uint8_t> bytes(capacity * kMaxEntryBytes, kUntouched);
    uint32_t count = capacity;
    absl::Status status = Call(function, gpu, &count, bytes.data());
    // The size of an entry can only be told with plenty of room to spare.
    if (absl::IsOutOfRange(status) || (status.ok() && count > capacity / 4)) continue;
    if (!status.ok() || count == 0) return status;
    const size_t step = EntryBytesIn(bytes, count, capacity, entry_bytes);
    for (size_t i = 0; i < count; ++i) {
      std::optional<uint64_t>& memory = processes[accelstat::Load<uint32_t>(&bytes[i * step])];
      const auto used_bytes = accelstat::Load<uint64_t>(&bytes[i * step + 8]);
      // A process that both computes and draws is in two lists, with the same memory.
      if (used_bytes != UINT64_MAX) memory = std::max(memory.value_or(0), used_bytes);
    }
    return absl::OkStatus();
  }
  return Invalid("{}: more than {} processes", function, kMaxEntries / 4);
}

absl::StatusOr<Library::Processes> Library::RunningProcesses(Gpu gpu) const {
  constexpr std::pair<const char*, size_t> kVersions[] = {{"_v3", 24}, {"_v2", 24}, {"", 16}};
  Processes processes;
  std::optional<absl::Status> best;
  for (const char* kind : {"Compute", "Graphics", "MPSCompute"}) {
    absl::Status status;
    for (const auto& [suffix, entry_bytes] : kVersions) {
      status = AddProcesses(fmt::format("nvmlDeviceGet{}RunningProcesses{}", kind, suffix),
                            entry_bytes, gpu, processes);
      if (!absl::IsUnimplemented(status)) break;
    }
    if (absl::IsUnavailable(status)) return status;
    if (!best || status.ok()) best = status;
  }
  ACCEL_TRY(best.value_or(absl::OkStatus()));
  return processes;
}

absl::StatusOr<std::vector<Sample>> Library::Samples(Gpu gpu, uint64_t after_us) const {
  for (uint32_t capacity = kFirstEntries; capacity <= kMaxEntries; capacity *= 4) {
    std::vector<Sample> samples(capacity);
    uint32_t count = capacity;
    const absl::Status status =
        Call("nvmlDeviceGetProcessUtilization", gpu, samples.data(), &count, after_us);
    if (absl::IsOutOfRange(status)) continue;
    if (absl::IsNotFound(status)) return std::vector<Sample>();
    ACCEL_TRY(status);
    samples.resize(std::min(count, capacity));
    std::erase_if(samples, [after_us](const Sample& sample) {
      return sample.pid == 0 || sample.timestamp_us <= after_us ||
             std::max({sample.sm, sample.encoder, sample.decoder}) > 100;
    });
    return samples;
  }
  return Invalid("nvmlDeviceGetProcessUtilization: more than {} samples", kMaxEntries);
}

std::optional<AccountingStats> Library::Accounting(Gpu gpu, uint32_t pid) const {
  AccountingStats stats{};
  const bool known = Call("nvmlDeviceGetAccountingStats", gpu, pid, &stats).ok();
  return known && stats.running != 0 && stats.gpu_percent <= 100 ? std::optional(stats)
                                                                 : std::nullopt;
}

std::optional<uint32_t> Library::BusyPercent(Gpu gpu) const {
  uint32_t gpu_and_memory[2] = {};
  if (!Call("nvmlDeviceGetUtilizationRates", gpu, +gpu_and_memory).ok()) return std::nullopt;
  return std::min(gpu_and_memory[0], 100u);
}

std::optional<RegionUse> Library::Memory(Gpu gpu) const {
  uint64_t total_free_used[3] = {};
  if (!Call("nvmlDeviceGetMemoryInfo", gpu, +total_free_used).ok()) return std::nullopt;
  return RegionUse{"vram", total_free_used[2], total_free_used[0]};
}

std::optional<int32_t> Library::TemperatureMc(Gpu gpu) const {
  constexpr int kOfTheDie = 0;
  uint32_t celsius = 0;
  if (!Call("nvmlDeviceGetTemperature", gpu, kOfTheDie, &celsius).ok() || celsius > 1000) {
    return std::nullopt;
  }
  return static_cast<int32_t>(celsius * 1000);
}

std::optional<uint64_t> Library::PowerUw(Gpu gpu) const {
  uint32_t milliwatts = 0;
  if (!Call("nvmlDeviceGetPowerUsage", gpu, &milliwatts).ok()) return std::nullopt;
  return uint64_t{milliwatts} * 1000;
}

std::optional<uint64_t> Library::EnergyUj(Gpu gpu) const {
  uint64_t millijoules = 0;
  if (!Call("nvmlDeviceGetTotalEnergyConsumption", gpu, &millijoules).ok() ||
      millijoules > UINT64_MAX / 1000) {
    return std::nullopt;
  }
  return millijoules * 1000;
}

}  // namespace accelstat::nvml
