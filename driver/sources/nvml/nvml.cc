#include "driver/sources/nvml/nvml.h"

#include <algorithm>

#include "driver/energy/meter.h"
#include "driver/host/kernel_files.h"
#include "driver/report/counters.h"
#include "driver/sources/hardware/sleep_guard.h"
#include "driver/sources/nvml/catalog.h"
#include "driver/sources/nvml/sample_tally.h"
#include "proto/abi/gpu_page.h"

namespace accelstat {
namespace {

// The samples lag behind the meter, by `lag_ns`. This gives the energy of the time that they have
// covered, and keeps the rest until they cover that too.
MeterSpan EnergyOfStretch(MeterSpan meter, const nvml::Stretch& stretch, uint64_t lag_ns,
                          SourceState& source) {
  nvml::State& state = *source.mutable_nvml();
  const uint64_t energy_uj = state.waiting_uj() + meter.energy_uj;
  const uint64_t span_ns = state.waiting_ns() + meter.span_ns;
  // While samples still come, a reading that has found no new one releases nothing.
  const bool waits = stretch.length_us == 0 && lag_ns > 0 && lag_ns < nvml::kLatestUs * 1000;
  lag_ns = waits ? span_ns : std::min(lag_ns, span_ns);
  uint64_t kept_uj = lag_ns == span_ns ? energy_uj : Scaled(energy_uj, lag_ns, span_ns);
  if (source.has_idle_power_uw() && lag_ns < span_ns) {
    const auto idle_uj = [&](uint64_t ns) { return EnergyUj(source.idle_power_uw(), ns / 1000); };
    if (stretch.busy_us == decltype(stretch.busy_us){}) {
      // What a quiet stretch cannot have drawn is of work that began after it.
      const uint64_t most_uj = EnergyUj(meter.most_uw, lag_ns / 1000);
      const uint64_t rest_uj = energy_uj - std::min(energy_uj, idle_uj(span_ns - lag_ns));
      kept_uj = std::max(kept_uj, std::min(rest_uj, most_uj));
    } else if (stretch.ends_quiet) {
      kept_uj = std::min(kept_uj, idle_uj(lag_ns));
    }
  }
  if (meter.seen == Evidence::kNothing) kept_uj = lag_ns = 0;
  state.set_waiting_uj(kept_uj);
  state.set_waiting_ns(lag_ns);
  meter.energy_uj = energy_uj - kept_uj;
  meter.span_ns = span_ns - lag_ns;
  return meter;
}

class NvmlReader final : public DeviceReader {
 public:
  NvmlReader(std::shared_ptr<nvml::Catalog> catalog, const DeviceInfo& info, const HostRoots& host)
      : catalog_(std::move(catalog)), uuid_(info.id), host_(host), tally_(host) {}

  std::chrono::seconds KeepsUsageFor() const override {
    return std::chrono::seconds(nvml::kSamplesKeptUs / kUsPerSecond);
  }

  Report Read(SourceState& source, bool first) override {
    nvml::State& state = *source.mutable_nvml();
    // NVML has no hot plugging: a GPU that it lists late has been there all along.
    if (first || !source.has_boot_id()) state.set_unread(true);
    const absl::StatusOr<nvml::Catalog::Open> open = catalog_->Use();
    if (absl::IsAborted(open.status())) return Asleep(state);
    if (!open.ok()) return Away(open.status(), !absl::IsNotFound(open.status()) || has_read_);
    const auto listing = std::ranges::find(open->gpus, uuid_, &nvml::Listing::uuid);
    if (listing == open->gpus.end()) {
      // One that has been read since the boot has not been taken out.
      return Away(absl::NotFoundError("NVML does not list it"), state.charged_to_ns() > 0);
    }
    Report report = listing->failure.ok() ? ReadListed(*open->library, *listing, source)
                                          : Away(listing->failure, true);
    for (const auto& [name, figure] : kFigures) {
      Basis& basis = report.condition.bases.*figure;
      if (basis != Basis::kUnknown && listing->name.ends_with(gpu::kSimulatedMark))
        basis = Basis::kSimulated;
    }
    report.condition.pci_address = listing->pci_address;
    report.condition.nvml_index = listing->index;
    if (!node_number_) node_number_ = NodeNumberOf(*listing);
    report.condition.node_number = node_number_;
    return report;
  }

 private:
  Report ReadListed(const nvml::Library& library, const nvml::Listing& listing,
                    SourceState& source) {
    nvml::State& state = *source.mutable_nvml();
    const std::string folder = catalog_->FolderOf(listing);
    if (IsAsleep(folder)) return Asleep(state);
    // Whoever has opened a node has woken the GPU anyway, and may not stay long.
    const uint64_t opens = host_.events->NvidiaOpens();
    if (std::exchange(opens_, opens) != opens) guard_.Rouse();
    if (guard_.resting(host_.now().awake_ns)) {
      state.set_charged_to_ns(host_.now().awake_ns);
      return last_;
    }
    absl::StatusOr<Report> report = Visit(library, listing, source);
    if (!report.ok()) {
      catalog_->NoteLost(uuid_, report.status());
      return Away(report.status(), true);
    }
    // NVML drops samples after 10 s, so keep polling a GPU that is open.
    const bool in_use = !report->usage.empty() || !report->processes.empty();
    guard_.NoteRead(folder, in_use || !MaySleep(listing), host_.now().awake_ns);
    last_ = {.condition = report->condition};
    has_read_ = true;
    return *std::move(report);
  }

  absl::StatusOr<Report> Visit(const nvml::Library& library, const nvml::Listing& listing,
                               SourceState& source) {
    nvml::State& state = *source.mutable_nvml();
    ACCEL_ASSIGN(const nvml::Gpu gpu, library.Find(listing));
    const absl::StatusOr<nvml::Library::Processes> running = library.RunningProcesses(gpu);
    if (absl::IsUnavailable(running.status())) return running.status();
    const nvml::Visit visit{library, gpu, host_.now()};
    ACCEL_ASSIGN(const nvml::Stretch stretch, NextStretch(visit, state));
    Report report;
    tally_.Charge(visit, running, stretch, state.unread(), state, report);
    state.clear_unread();
    ReadSensors(visit, report);
    ReadEnergy(visit, stretch, source, report);
    return report;
  }

  std::optional<uint32_t> NodeNumberOf(const nvml::Listing& gpu) const {
    constexpr std::string_view kKey = "Device Minor:";
    const std::string text = ReadKernelText(fmt::format("{}/driver/nvidia/gpus/{}/information",
                                                        host_.procfs.root(), gpu.pci_address))
                                 .value_or("");
    for (const std::string_view line : Split(text, '\n')) {
      if (line.starts_with(kKey)) return ParseInteger<uint32_t>(Trim(line.substr(kKey.size())));
    }
    return std::nullopt;
  }

  // Most servers' GPUs never do, whatever sysfs allows.
  bool MaySleep(const nvml::Listing& gpu) const {
    const std::string path =
        fmt::format("{}/driver/nvidia/gpus/{}/power", host_.procfs.root(), gpu.pci_address);
    const std::string text = ReadKernelText(path).value_or("");
    return std::ranges::any_of(Split(text, '\n'), [](std::string_view line) {
      return line.starts_with("Runtime D3 status") && line.find("Enabled") != std::string::npos;
    });
  }

  Report Asleep(nvml::State& state) {
    const uint64_t now_ns = host_.now().awake_ns;
    if (has_read_) slept_ns_ += now_ns - std::min(now_ns, state.charged_to_ns());
    state.set_charged_to_ns(now_ns);
    guard_ = {};
    return {.condition = {.suspended = true, .bases = last_.condition.bases}};
  }

  Report Away(const absl::Status& why, bool failed) {
    guard_ = {};
    Report report = AbsentReport(std::string(Message(why)));
    report.condition.failed = failed;
    return report;
  }

  static void ReadSensors(const nvml::Visit& visit, Report& report) {
    Condition& condition = report.condition;
    condition.temperature_mc = visit.library.TemperatureMc(visit.gpu);
    condition.power_uw = visit.library.PowerUw(visit.gpu);
    std::optional<RegionUse> memory = visit.library.Memory(visit.gpu);
    if (!memory) {
      // A GB10 shares the host's memory.
      condition.notes.emplace_back("NVML gives no memory for the device, only for its processes");
      for (const ProcessUse& use : report.processes) {
        if (use.memory_bytes && !memory) memory = {"processes"};
        if (use.memory_bytes) memory->used_bytes += *use.memory_bytes;
      }
    }
    if (memory) condition.memory = {*memory};
    if (condition.temperature_mc) condition.bases.temperature = Basis::kMeasured;
    if (condition.power_uw) condition.bases.power = Basis::kMeasured;
    if (memory) condition.bases.memory = Basis::kMeasured;
  }

  void ReadEnergy(const nvml::Visit& visit, const nvml::Stretch& stretch, SourceState& source,
                  Report& report) {
    Condition& condition = report.condition;
    const uint64_t limit_uw = visit.library.PowerLimitUw(visit.gpu).value_or(0);
    const uint64_t most_uw = limit_uw > 0 ? limit_uw : kMostPowerUw;
    const std::optional<uint64_t> meter_uj = visit.library.EnergyUj(visit.gpu);
    uint64_t end_ns = visit.now.awake_ns;
    std::optional<MeterSpan> meter;
    // A meter that fails once will make up for it, so power must not stand in.
    if (meter_uj || source.meter().energy_uj().has_highest()) {
      condition.bases.energy = Basis::kMeasured;
      meter =
          meter_uj ? ReadMeter(*source.mutable_meter(), *meter_uj, end_ns, most_uw) : MeterSpan();
      end_ns = source.meter().moved_at_ns();
      if (!meter) return;
      if (meter->span_ns > 0)
        meter->span_ns -= std::min(meter->span_ns, std::exchange(slept_ns_, 0));
    } else if (condition.power_uw) {
      condition.bases.energy = Basis::kEstimated;
      meter = IntegratePower(*source.mutable_meter(), condition.power_uw, end_ns, most_uw);
      if (report.gap) meter.emplace();
    } else {
      condition.notes.emplace_back("no energy: NVML gives neither energy nor power for this GPU");
      return;
    }
    meter->most_uw = most_uw;
    if (report.gap) meter->seen = Evidence::kNothing;
    const uint64_t lag_ns = end_ns - std::min(end_ns, source.nvml().charged_to_ns());
    report.meter = EnergyOfStretch(*meter, stretch, lag_ns, source);
  }

  const std::shared_ptr<nvml::Catalog> catalog_;
  const std::string uuid_;
  const HostRoots host_;
  nvml::SampleTally tally_;
  SleepGuard guard_;
  uint64_t slept_ns_ = 0;  // Since the meter last moved.
  uint64_t opens_ = 0;
  std::optional<uint32_t> node_number_;
  bool has_read_ = false;
  Report last_;  // Without its usage.
};

class NvmlFinder final : public DeviceFinder {
 public:
  explicit NvmlFinder(const HostRoots& host)
      : host_(host), catalog_(std::make_shared<nvml::Catalog>(host)) {}

  Search Find() override {
    const absl::StatusOr<nvml::Catalog::Open> open = catalog_->Use();
    if (!open.ok()) return {.looked_for = std::string(Message(open.status()))};
    Search search{.looked_for = "NVML (libnvidia-ml.so.1) lists no GPU"};
    for (const nvml::Listing& gpu : open->gpus) {
      search.devices.push_back({.id = gpu.uuid,
                                .chip = &RealChip(gpu.name),
                                .version = open->version,
                                .sensors = gpu.sensors});
    }
    if (!search.devices.empty()) host_.events->ListenToNvidia();
    return search;
  }

  std::unique_ptr<DeviceReader> Open(const DeviceInfo& device) override {
    return std::make_unique<NvmlReader>(catalog_, device, host_);
  }

 private:
  const HostRoots host_;
  const std::shared_ptr<nvml::Catalog> catalog_;
};

}  // namespace

std::unique_ptr<DeviceFinder> MakeNvmlFinder(const HostRoots& roots) {
  return std::make_unique<NvmlFinder>(roots);
}

}  // namespace accelstat
