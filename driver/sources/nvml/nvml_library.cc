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
      return absl::NotFoundError("NVIDIA's kernel driver is not loaded");
    case 15:
      return absl::UnavailableError("the GPU has fallen off the bus; see the kernel's log");
    case 16:
      return absl::UnavailableError("the GPU needs a reset; see the kernel's log");
    case 999:
      return absl::UnavailableError("error 999, as a lost GPU gives; see the kernel's log");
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

// Asks again with more room while the list does not fit. "Not found" means that it is empty.
template <typename Entry, typename Ask>
absl::StatusOr<std::vector<Entry>> ListOf(const Ask& ask) {
  for (uint32_t capacity = kFirstEntries;; capacity *= 4) {
    std::vector<Entry> entries(capacity);
    uint32_t count = capacity;
    absl::Status status = ask(entries.data(), &count);
    if (absl::IsOutOfRange(status) && capacity < kMaxEntries) continue;
    if (!status.ok() && !absl::IsNotFound(status)) return status;
    entries.resize(status.ok() ? std::min(count, capacity) : 0);
    return entries;
  }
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

// The library is never unloaded, since a thread may be stuck in it.
absl::StatusOr<std::shared_ptr<const Library>> Library::Start() {
  void* handle = dlopen(kLibraryName, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    return Error(absl::StatusCode::kNotFound, "{}; it comes with NVIDIA's driver",
                 Printable(dlerror()));
  }
  auto library = std::make_shared<Library>(handle);
  absl::Status started = At(kLibraryName, library->Call("nvmlInit_v2"));
  if (started.ok()) return library;
  library->handle_ = nullptr;
  return started;
}

Library::~Library() {
  if (handle_ != nullptr) Call("nvmlShutdown").IgnoreError();
}

absl::StatusOr<Gpu> Library::Open(uint32_t index, std::string& uuid) const {
  Gpu gpu = nullptr;
  char text[97] = "";
  ACCEL_TRY(Call("nvmlDeviceGetHandleByIndex_v2", index, &gpu));
  ACCEL_TRY(Call("nvmlDeviceGetUUID", gpu, +text, 96u));
  uuid = Printable(text);
  return gpu;
}

absl::StatusOr<std::vector<Listing>> Library::List() const {
  uint32_t count = 0;
  ACCEL_TRY(Call("nvmlDeviceGetCount_v2", &count));
  std::vector<Listing> listings;
  for (uint32_t index = 0; index < std::min(count, kMaxGpus); ++index) {
    Listing& listing = listings.emplace_back(Listing{.index = index, .name = "nvidia"});
    const absl::StatusOr<Gpu> gpu = Open(index, listing.uuid);
    listing.failure = gpu.status();
    if (!gpu.ok()) continue;
    if (char name[97] = ""; Call("nvmlDeviceGetName", *gpu, +name, 96u).ok()) listing.name = name;
    if (PciInfo pci{}; Call("nvmlDeviceGetPciInfo_v3", *gpu, &pci).ok()) {
      listing.pci_address = fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device);
    }
    const bool has_power = PowerUw(*gpu).has_value();
    listing.sensors = {TemperatureMc(*gpu).has_value(), has_power,
                       has_power || EnergyUj(*gpu).has_value()};
  }
  return listings;
}

std::string Library::DriverVersion() const {
  char version[81] = "none";
  Call("nvmlSystemGetDriverVersion", +version, 80u).IgnoreError();
  return Printable(version);
}

absl::StatusOr<Gpu> Library::Find(const Listing& listing) const {
  std::string uuid;
  ACCEL_ASSIGN(Gpu gpu, Open(listing.index, uuid));
  if (uuid != listing.uuid) return absl::UnavailableError("NVML has another GPU at its index");
  return gpu;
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
      auto& [memory, uses_mps] = processes[Load<uint32_t>(&bytes[i * step])];
      uses_mps |= function.find("MPS") != std::string::npos;
      const auto used_bytes = Load<uint64_t>(&bytes[i * step + 8]);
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

absl::StatusOr<std::vector<DeviceSample>> Library::Ring(Gpu gpu, Engine engine) const {
  const auto ask = [&](DeviceSample* samples, uint32_t* count) {
    int value_type = 0;
    return Call("nvmlDeviceGetSamples", gpu, static_cast<int>(engine), uint64_t{0}, &value_type,
                count, samples);
  };
  ACCEL_ASSIGN(std::vector<DeviceSample> ring, ListOf<DeviceSample>(ask));
  std::erase_if(ring, [](const DeviceSample& sample) {
    return sample.timestamp_us == 0 || sample.percent > 100;
  });
  return ring;
}

absl::StatusOr<std::vector<ProcessSample>> Library::ProcessSamples(Gpu gpu,
                                                                   uint64_t after_us) const {
  const auto ask = [&](ProcessSample* samples, uint32_t* count) {
    return Call("nvmlDeviceGetProcessUtilization", gpu, samples, count, after_us);
  };
  ACCEL_ASSIGN(std::vector<ProcessSample> samples, ListOf<ProcessSample>(ask));
  std::erase_if(samples, [after_us](const ProcessSample& sample) {
    return sample.pid == 0 || sample.timestamp_us <= after_us ||
           std::max({sample.sm, sample.encoder, sample.decoder}) > 100;
  });
  return samples;
}

std::optional<AccountingStats> Library::Accounting(Gpu gpu, uint32_t pid) const {
  AccountingStats stats{};
  const bool known = Call("nvmlDeviceGetAccountingStats", gpu, pid, &stats).ok();
  return known && stats.start_unix_us != 0 && stats.gpu_percent <= 100 ? std::optional(stats)
                                                                       : std::nullopt;
}

std::optional<uint32_t> Library::BusyPercent(Gpu gpu) const {
  uint32_t gpu_and_memory[2] = {};
  if (!Call("nvmlDeviceGetUtilizationRates", gpu, +gpu_and_memory).ok()) return std::nullopt;
  return std::min(gpu_and_memory[0], 100u);
}

std::optional<RegionUse> Library::Memory(Gpu gpu) const {
  // The first version counts the driver's reserve as used.
  struct {
    uint32_t version = 40 | 2 << 24;
    uint64_t total = 0, reserved = 0, free = 0, used = 0;
  } second;
  if (Call("nvmlDeviceGetMemoryInfo_v2", gpu, &second).ok()) {
    return RegionUse{"vram", second.used, second.total};
  }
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

std::optional<uint64_t> Library::Milli(const char* function, Gpu gpu) const {
  uint32_t milliwatts = 0;
  if (!Call(function, gpu, &milliwatts).ok() || milliwatts == UINT32_MAX) return std::nullopt;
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
