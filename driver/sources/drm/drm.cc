#include "driver/sources/drm/drm.h"

#include <algorithm>

#include "driver/host/kernel_files.h"
#include "driver/ledger/process_table.h"
#include "driver/report/counters.h"
#include "driver/sources/drm/client_tally.h"
#include "driver/sources/drm/client_watch.h"
#include "driver/sources/drm/quirks.h"
#include "driver/sources/hardware/hwmon.h"
#include "driver/sources/hardware/sleep_guard.h"

namespace accelstat {
namespace {

// Intel's NPU has only this. Reading it takes the lock that submissions need.
constexpr char kWholeDeviceTime[] = "/npu_busy_time_us";
constexpr auto kWholeDeviceInterval = std::chrono::seconds(1);

class DrmReader final : public DeviceReader {
 public:
  DrmReader(const HostRoots& roots, std::string id, std::shared_ptr<DescriptorScan> scan,
            Clock::duration scan_interval)
      : sysfs_(roots.sysfs),
        now_(roots.now),
        id_(std::move(id)),
        events_(roots.events),
        watch_(roots, std::move(scan), scan_interval) {}

  Report Read(SourceState& state, bool first) override {
    DrmState& drm = *state.mutable_drm();
    const std::vector<DrmDevice> devices = ListDrmDevices(sysfs_);
    const auto device = std::ranges::find(devices, id_, &DrmDevice::id);
    if (device == devices.end()) return Absent("it is unplugged, or has no driver", drm);
    const absl::StatusOr<bool> in_use = watch_.Locate(*device);
    if (!in_use.ok()) return Absent(std::string(Message(in_use.status())), drm);
    // Whoever uses the device has woken it anyway, and may not stay long.
    if (*in_use) guard_.Rouse();
    quirks_ = QuirksOf(device->driver);
    tally_.set_quirks(quirks_);

    Report report;
    const bool asleep = !quirks_.sleeps_with_display && IsAsleep(device->folder);
    NotePauses(*device);
    ChargeClients(*device, !quirks_.fdinfo_wakes || (!asleep && !guard_.resting(now_().awake_ns)),
                  first, drm, report);
    ReadWholeDevice(*device, drm, report);
    // A Mali sleeps between any two jobs.
    report.condition.suspended = asleep && report.usage.empty();
    ReadSensors(*device, asleep, state, report);
    Explain(*device, report);
    return report;
  }

  void Glance(bool opened) override {
    if (NeedsGlances()) watch_.Glance(opened);
  }
  bool WantsGlance() const override { return NeedsGlances() && watch_.WantsGlance(); }

 private:
  Report Absent(std::string why, DrmState& state) {
    Report report = AbsentReport(std::move(why));
    tally_.Charge(watch_.ReadLast(), false, now_().awake_ns, state, report);
    tally_.NoteSleep();
    NoteAway(*state.mutable_device_busy_us());
    hwmon_.Forget();
    guard_.Rouse();
    return report;
  }

  // A device's own clock cannot be compared with ours across a sleep of either.
  void NotePauses(const DrmDevice& device) {
    constexpr uint64_t kNsPerMs = 1'000'000, kLeastSuspendNs = 100 * kNsPerMs;
    const uint64_t slept_ms =
        ReadKernelNumber(device.folder + "/power/runtime_suspended_time").value_or(0);
    const uint64_t before_ms = std::min(std::exchange(slept_ms_, slept_ms), slept_ms);
    hwmon_.NoteSlept((slept_ms - before_ms) * kNsPerMs);
    const uint64_t before_ns = std::exchange(suspended_ns_, now_().suspended_ns);
    if (slept_ms > before_ms || suspended_ns_ > before_ns + kLeastSuspendNs) tally_.NoteSleep();
  }

  // OK if events tell all of the clients' time, or else why not.
  absl::Status Exact() const {
    ACCEL_TRY(watch_.traced());
    if (!quirks_.outside_scheduler && tally_.uses_scheduler().value_or(true))
      return events_->hears_work();
    return Invalid("its driver does not use the kernel's GPU scheduler");
  }

  // An unknown driver is glanced at until it has shown that it uses the scheduler.
  bool NeedsGlances() const {
    return !has_only_total_ && !(Exact().ok() && tally_.uses_scheduler());
  }

  void ChargeClients(const DrmDevice& device, bool fdinfo, bool first, DrmState& state,
                     Report& report) {
    Clients clients = watch_.Read(fdinfo);
    if (!watch_.holders().empty()) clients.computing = RocmProcessesOf(sysfs_, device);
    // Events tell whether such a client works, and so whether it is a monitor's.
    if (Exact().ok() && tally_.uses_scheduler().value_or(!has_only_total_)) clients.silent.clear();
    tally_.Charge(clients, first, now_().awake_ns, state, report);
    if (watch_.TakeLoss()) report.gap = {gap::kOverflow};
    if (first) {
      state.mutable_unread_pids()->Add(clients.unread.begin(), clients.unread.end());
      state.set_device_busy_unread(true);
    }
    if (!fdinfo) return RepeatMemory(report);
    speaks_fdinfo_ |= !clients.sightings.empty();
    gives_memory_ |= !report.condition.memory.empty();
    last_memory_ = report.condition.memory;
    last_holds_ = report.holds.value_or(std::vector<Hold>());
    last_processes_.clear();
    for (const ProcessUse& use : report.processes) {
      if (!use.closed)
        last_processes_.push_back({.process = use.process, .memory_bytes = use.memory_bytes});
    }
  }

  void RepeatMemory(Report& report) {
    const auto has_left = [this](const ProcessUse& use) {
      return !watch_.holders().contains(use.process->pid);
    };
    if (std::erase_if(last_processes_, has_left) > 0) last_memory_.clear();
    report.processes.insert(report.processes.end(), last_processes_.begin(), last_processes_.end());
    report.condition.memory = last_memory_;
    for (const Hold& hold : last_holds_) {
      const auto is_its = [&hold](const ProcessUse& use) {
        return use.process->account == hold.account;
      };
      const bool is_told =
          report.holds && std::ranges::count(*report.holds, hold.account, &Hold::account) > 0;
      if (hold.until_ns != kStillHeld || is_told || std::ranges::none_of(last_processes_, is_its))
        continue;
      report.AddHold({hold.account, 0, kStillHeld, hold.memory_bytes});
    }
  }

  void ReadWholeDevice(const DrmDevice& device, DrmState& state, Report& report) {
    has_only_total_ = !tally_.gives_time() && PathExists(device.folder + kWholeDeviceTime);
    if (!has_only_total_ || now_().awake_ns < read_whole_at_ns_) return;
    read_whole_at_ns_ = now_().awake_ns + ToNs(kWholeDeviceInterval);
    const std::optional<uint64_t> busy_us = ReadKernelNumber(device.folder + kWholeDeviceTime);
    if (!busy_us || *busy_us > kMostGrowthUs) return;
    accel::state::Counter& counter = *state.mutable_device_busy_us();
    ForgetIfRestarted(counter, *busy_us);
    const uint64_t time_us = *busy_us - std::min(*busy_us, counter.highest());
    counter.set_highest(counter.highest() + time_us);
    if (state.device_busy_unread()) return state.clear_device_busy_unread();
    report.ChargeTo(Unattributed(), time_us);
    AddEngineTime({"npu", time_us}, report.engines);
  }

  void ReadSensors(const DrmDevice& device, bool asleep, SourceState& state, Report& report) {
    const HwmonFiles files = HwmonFiles::Of(device.folder);
    files.FillBases(report.condition.bases);
    const bool busy = !report.usage.empty();
    const uint64_t now_ns = now_().awake_ns;
    if (asleep) {
      tally_.NoteSleep();
      hwmon_.Forget();
      guard_ = {};
    }
    if (asleep || (guard_.resting(now_ns) && !busy)) {
      hwmon_.Repeat(files, now_ns, state, report);
    } else {
      hwmon_.Read(files, now_ns, state, report);
      guard_.NoteRead(device.folder, busy, now_ns);
      uint64_t busy_us = 0;
      for (const Usage& usage : report.usage) busy_us += usage.amount.time_us;
      const uint64_t span_us = std::max<uint64_t>((now_ns - read_at_ns_) / 1000, 1);
      unseen_work_ = UnseenWork::Of(sysfs_, device, files, Scaled(busy_us, 100, span_us));
      vram_bytes_ = ReadKernelNumber(device.folder + "/mem_info_vram_total");
    }
    read_at_ns_ = now_ns;
    if (report.meter) report.meter->seen = std::max(report.meter->seen, unseen_work_.seen);
    for (RegionUse& region : report.condition.memory) {
      if (region.name == "vram") region.total_bytes = vram_bytes_;
    }
  }

  Basis ExplainTime(const DrmDevice& device, Report& report) const {
    std::vector<std::string>& notes = report.condition.notes;
    if (has_only_total_) {
      notes.emplace_back(
          "all time is unattributed: the driver gives one total, and none per process");
      return Basis::kMeasured;
    }
    const absl::Status exact = Exact();
    report.condition.polled = !exact.ok();
    if (exact.ok()) {
      notes.emplace_back("clients are followed by kernel events (BPF), so short ones count too");
      const bool from_events = !tally_.gives_time() || tally_.from_events();
      const bool estimated = quirks_.approximate || tally_.from_cycles() ||
                             (quirks_.firmware_schedules && from_events);
      return estimated ? Basis::kEstimated : Basis::kMeasured;
    }
    notes.push_back(
        fmt::format("clients are polled, so short ones may be missed: {}", Message(exact)));
    if (watch_.traced().ok())
      notes.emplace_back("kernel events (BPF) tell whose a client is, and when to read it");
    if (quirks_.profiling != 0) {
      const std::string path = device.folder + "/profiling";
      const auto profiling = ReadKernelNumber<uint32_t>(path);
      if (profiling && (*profiling & quirks_.profiling_time_bit) == 0) {
        notes.push_back(fmt::format("no time: profiling is off; as root, run: echo {} > {}",
                                    quirks_.profiling, Printable(path)));
        if (!tally_.from_cycles()) return Basis::kUnknown;
      }
    }
    const bool may_be_unused = quirks_.lists_used_engines_only && speaks_fdinfo_;
    if (watch_.has_had_clients() && !tally_.gives_time() && !may_be_unused) {
      notes.emplace_back("no time: the driver gives none in fdinfo; a newer kernel may");
      return Basis::kUnknown;
    }
    return quirks_.approximate || tally_.from_cycles() ? Basis::kEstimated : Basis::kMeasured;
  }

  void Explain(const DrmDevice& device, Report& report) const {
    Condition& condition = report.condition;
    std::vector<std::string>& notes = condition.notes;
    condition.bases.time = ExplainTime(device, report);
    if (gives_memory_) condition.bases.memory = Basis::kMeasured;
    watch_.Explain(notes);
    if (!tally_.fault().empty())
      notes.push_back("a client's fdinfo is not as expected: " + Printable(tally_.fault()));
    if (!quirks_.note.empty()) notes.emplace_back(quirks_.note);
    if (!unseen_work_.note.empty()) notes.emplace_back(unseen_work_.note);
    if (!gives_memory_) {
      notes.emplace_back(watch_.has_had_clients() || has_only_total_
                             ? "no memory: the driver gives none in fdinfo; a newer kernel may"
                             : "no memory: it is known per client, and none has been read yet");
    }
    if (condition.bases.energy == Basis::kUnknown) {
      notes.emplace_back("no energy: the driver has no working sensor of energy or power in hwmon");
    }
  }

  const std::string sysfs_;
  const HostClock now_;
  const std::string id_;
  const std::shared_ptr<KernelEvents> events_;
  DriverQuirks quirks_;
  ClientWatch watch_;
  ClientTally tally_;
  Hwmon hwmon_;
  SleepGuard guard_;
  uint64_t read_at_ns_ = 0, read_whole_at_ns_ = 0, slept_ms_ = UINT64_MAX, suspended_ns_ = 0;
  UnseenWork unseen_work_;
  std::optional<uint64_t> vram_bytes_;

  std::vector<ProcessUse> last_processes_;
  std::vector<Hold> last_holds_;
  std::vector<RegionUse> last_memory_;
  bool has_only_total_ = false, speaks_fdinfo_ = false, gives_memory_ = false;
};

class DrmFinder final : public DeviceFinder {
 public:
  DrmFinder(const HostRoots& roots, Clock::duration scan_interval)
      : roots_(roots),
        scan_(std::make_shared<DescriptorScan>(roots.procfs)),
        scan_interval_(scan_interval) {}

  Search Find() override {
    Search search{.looked_for = fmt::format(
                      "no GPU or NPU in {0}/class/drm (cardN, renderDN) or {0}/class/accel "
                      "(accelN), apart from NVIDIA's and mere displays",
                      Printable(roots_.sysfs))};
    for (const DrmDevice& device : ListDrmDevices(roots_.sysfs)) {
      search.devices.push_back({.id = device.id,
                                .chip = &RealChip(device.driver),
                                .sensors = HwmonFiles::Of(device.folder).sensors()});
    }
    // After the listing, so that the scheduler of each device in it is loaded.
    if (!search.devices.empty()) roots_.events->ListenToDrm();
    // A watch slows the opens of every file in /dev, and events tell more.
    if (!roots_.events->hears_clients().ok()) search.node_folders = {"/dev/dri", "/dev/accel"};
    return search;
  }

  std::unique_ptr<DeviceReader> Open(const DeviceInfo& device) override {
    return std::make_unique<DrmReader>(roots_, device.id, scan_, scan_interval_);
  }

 private:
  const HostRoots roots_;
  const std::shared_ptr<DescriptorScan> scan_;
  const Clock::duration scan_interval_;
};

}  // namespace

std::unique_ptr<DeviceFinder> MakeDrmFinder(const HostRoots& roots, Clock::duration scan_interval) {
  return std::make_unique<DrmFinder>(roots, scan_interval);
}

}  // namespace accelstat
