#include "driver/sources/nvml/nvml.h"

#include <algorithm>
#include <mutex>

#include "driver/host/kernel_files.h"
#include "driver/report/counters.h"
#include "driver/sources/hardware/hwmon.h"
#include "driver/sources/hardware/sleep_guard.h"
#include "driver/sources/nvml/sample_tally.h"

namespace accelstat {
namespace {

// The library and its GPUs, once it has started. NVML's list does not change after that.
class NvmlCatalog {
 public:
  struct Started {
    nvml::Library library;
    std::vector<nvml::Listing> gpus;
  };

  explicit NvmlCatalog(const std::string& sysfs) : folder_(sysfs + "/bus/pci/drivers/nvidia/") {}

  // kAborted while a GPU sleeps, since starting the library would wake them all.
  absl::StatusOr<const Started*> Start() {
    const std::lock_guard lock(mutex_);
    if (started_) return &*started_;
    for (const std::string& name : ListFolder(folder_)) {
      if (name.find(':') == std::string::npos || !IsAsleep(folder_ + name)) continue;
      return Error(absl::StatusCode::kAborted,
                   "the GPU at {} is asleep; NVML would wake it, and is started once it is in use",
                   Printable(name));
    }
    if (!library_.ok()) library_ = nvml::Library::Load();
    ACCEL_TRY(library_.status());
    ACCEL_ASSIGN(std::vector<nvml::Listing> gpus, library_->List());
    return &started_.emplace(Started{*library_, std::move(gpus)});
  }

  std::string FolderOf(const nvml::Listing& gpu) const { return folder_ + gpu.pci_address; }

 private:
  const std::string folder_;
  std::mutex mutex_;
  absl::StatusOr<nvml::Library> library_;
  std::optional<Started> started_;
};

class NvmlReader final : public DeviceReader {
 public:
  NvmlReader(std::shared_ptr<NvmlCatalog> catalog, const DeviceInfo& info, const Procfs& procfs)
      : catalog_(std::move(catalog)), uuid_(info.id), procfs_(procfs.root()), tally_(procfs) {}

  std::chrono::seconds KeepsUsageFor() const override {
    return std::chrono::seconds(nvml::kSamplesKeptUs / kUsPerSecond);
  }

  Report Read(SourceState& source, bool first) override {
    nvml::State& state = *source.mutable_nvml();
    // NVML has no hot plugging: a GPU that it lists late has been there all along.
    if (first || !source.has_boot_id()) state.set_unread(true);
    const absl::StatusOr<const NvmlCatalog::Started*> started = catalog_->Start();
    if (absl::IsAborted(started.status())) return Asleep(state);
    if (!started.ok()) return Absent(started.status(), state);
    const auto& [library, gpus] = **started;
    const auto listing = std::ranges::find(gpus, uuid_, &nvml::Listing::uuid);
    if (listing == gpus.end()) return Absent(absl::NotFoundError("NVML does not list it"), state);
    const std::string folder = catalog_->FolderOf(*listing);
    if (IsAsleep(folder)) return Asleep(state);
    if (guard_.resting()) {
      tally_.NoteSleep(BootTimeNs(), state);
      return last_;
    }

    const absl::StatusOr<nvml::Gpu> gpu = library.Find(uuid_);
    if (!gpu.ok()) return Absent(gpu.status(), state);
    Report report;
    const absl::Status charged =
        tally_.Charge({library, *gpu, BootTimeNs(), static_cast<uint64_t>(UnixUs())},
                      state.unread(), state, report);
    if (!charged.ok()) return Absent(charged, state);
    state.clear_unread();
    ReadSensors(library, *gpu, *source.mutable_meter(), report);
    // NVML drops samples after 10 s, so keep polling a GPU that is open.
    const bool in_use = !report.usage.empty() || !report.processes.empty();
    guard_.NoteRead(folder, in_use || !MaySleep(*listing));
    last_ = {.condition = report.condition};
    return report;
  }

 private:
  // Most servers' GPUs never do, whatever sysfs allows.
  bool MaySleep(const nvml::Listing& gpu) const {
    const std::string path =
        fmt::format("{}/driver/nvidia/gpus/{}/power", procfs_, gpu.pci_address);
    const std::string text = ReadKernelText(path).value_or("");
    return std::ranges::any_of(Split(text, '\n'), [](std::string_view line) {
      return line.starts_with("Runtime D3 status") && line.find("Enabled") != std::string::npos;
    });
  }

  void Pause(nvml::State& state) {
    tally_.NoteSleep(BootTimeNs(), state);
    integral_.Add(std::nullopt, 0);
    guard_ = {};
  }

  Report Asleep(nvml::State& state) {
    Pause(state);
    return {.condition = {.suspended = true, .bases = last_.condition.bases}};
  }

  Report Absent(const absl::Status& why, nvml::State& state) {
    Pause(state);
    return AbsentReport(std::string(Message(why)));
  }

  void ReadSensors(const nvml::Library& library, nvml::Gpu gpu, accel::state::Meter& meter,
                   Report& report) {
    Condition& condition = report.condition;
    condition.temperature_mc = library.TemperatureMc(gpu);
    condition.power_uw = library.PowerUw(gpu);
    if (const std::optional<RegionUse> memory = library.Memory(gpu)) condition.memory = {*memory};
    if (condition.temperature_mc) condition.bases.temperature = Basis::kMeasured;
    if (condition.power_uw) condition.bases.power = Basis::kMeasured;
    if (!condition.memory.empty()) condition.bases.memory = Basis::kMeasured;

    const std::optional<uint64_t> meter_uj = library.EnergyUj(gpu);
    // A meter that fails once will make up for it, so power must not stand in.
    if (meter_uj || meter.energy_uj().has_highest()) {
      condition.bases.energy = Basis::kMeasured;
      report.meter = meter_uj ? ReadMeter(meter, *meter_uj, BootTimeNs()) : MeterSpan();
    } else if (condition.power_uw) {
      condition.bases.energy = Basis::kEstimated;
      integral_.Add(condition.power_uw, ToNs(Clock::now().time_since_epoch()));
      report.meter = integral_.Take();
    } else {
      condition.notes.emplace_back("no energy: NVML gives neither energy nor power for this GPU");
    }
  }

  const std::shared_ptr<NvmlCatalog> catalog_;
  const std::string uuid_, procfs_;
  nvml::SampleTally tally_;
  PowerIntegral integral_;
  SleepGuard guard_;
  Report last_;  // Without its usage.
};

class NvmlFinder final : public DeviceFinder {
 public:
  explicit NvmlFinder(const HostRoots& roots)
      : procfs_(roots.procfs), catalog_(std::make_shared<NvmlCatalog>(roots.sysfs)) {}

  Search Find() override {
    if (found_) return *found_;
    const absl::StatusOr<const NvmlCatalog::Started*> started = catalog_->Start();
    if (!started.ok()) return {.looked_for = std::string(Message(started.status()))};
    const auto& [library, gpus] = **started;
    Search search{.looked_for = "NVML (libnvidia-ml.so.1) lists no GPU"};
    for (const nvml::Listing& listing : gpus) {
      DeviceInfo& info = search.devices.emplace_back(DeviceInfo{
          .id = listing.uuid, .chip = &RealChip(listing.name), .version = library.DriverVersion()});
      const absl::StatusOr<nvml::Gpu> gpu = library.Find(listing.uuid);
      if (!gpu.ok()) continue;
      const bool has_power = library.PowerUw(*gpu).has_value();
      info.sensors = {library.TemperatureMc(*gpu).has_value(), has_power,
                      has_power || library.EnergyUj(*gpu).has_value()};
    }
    return found_.emplace(std::move(search));
  }

  std::unique_ptr<DeviceReader> Open(const DeviceInfo& device) override {
    return std::make_unique<NvmlReader>(catalog_, device, procfs_);
  }

 private:
  const Procfs procfs_;
  const std::shared_ptr<NvmlCatalog> catalog_;
  std::optional<Search> found_;
};

}  // namespace

std::unique_ptr<DeviceFinder> MakeNvmlFinder(const HostRoots& roots) {
  return std::make_unique<NvmlFinder>(roots);
}

}  // namespace accelstat
