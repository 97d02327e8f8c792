#include "daemon/sources/gpu/nvml_view.h"

#include <spdlog/spdlog.h>

#include <cmath>

#include "driver/report/counters.h"
#include "proto/formats/recording.h"

namespace accelstat {
namespace {

static_assert(StatedUses::kMostAtOnce <= gpu::kMostProcesses);

constexpr double kIdleCelsius = 30, kFullCelsius = 75, kWarmingNs = 30e9;
constexpr uint32_t kIdleMhz = 300;
constexpr uint32_t kXidOffBus = 79, kXidDoubleBitError = 48;

uint32_t PercentOf(uint64_t part, uint64_t whole) {
  return static_cast<uint32_t>((Scaled(part, 200, std::max<uint64_t>(whole, 1)) + 1) / 2);
}

}  // namespace

NvmlView::NvmlView(const GpuModel& model, uint32_t index, uint64_t start_us, uint64_t energy_uj,
                   std::unique_ptr<GpuPageFile> page)
    : model_(model),
      start_us_(start_us),
      energy_uj_(energy_uj),
      celsius_(kIdleCelsius),
      ring_(model.sample_period_ns),
      page_(std::move(page)) {
  model.name.copy(state_.name, sizeof state_.name - 1);
  // The same in each run, so that a test can expect it.
  fmt::format("GPU-{:08x}-0000-4000-8000-{:012x}", index, ExtendCrc(0, AsBytes(model.name)))
      .copy(state_.uuid, sizeof state_.uuid - 1);
  state_.pci_bus = (index + 1) % 256;
  state_.total_bytes = model.memory_bytes;
  state_.limit_mw = model.full_mw;
  state_.top_clock_mhz = model.clock_khz / 1000;
  state_.period_us = static_cast<uint32_t>(model.sample_period_ns / 1000);
  for (size_t part = 0; part < gpu::kPartCount; ++part) {
    if (model.lacks[part]) state_.errors[part] = gpu::kNotSupported;
  }
}

// Only a use that NVML can show gets a process, so those that pass within one step cost none.
void NvmlView::GivePids(StatedUses& uses) {
  std::erase_if(stand_ins_, [&](const auto& one) { return !uses.active().contains(one.first); });
  for (const auto& [id, use] : uses.active()) {
    if (use.process->pid != 0 || stand_ins_.contains(id)) continue;
    auto started = FirmwareProcess::Start({"--stand-in"});
    if (started.ok()) uses.SetPid(id, (*started)->pid());
    if (!started.ok()) spdlog::warn("NVML lacks a use's process: {}", Message(started.status()));
    stand_ins_[id] = std::move(started).value_or(nullptr);
  }
}

void NvmlView::Pass(StatedUses& uses, uint64_t to_ns, uint64_t end_ns) {
  const double busy = static_cast<double>(uses.busy()) / StatedUses::kAllBusy;
  celsius_ = std::lerp(std::lerp(kIdleCelsius, kFullCelsius, busy), celsius_,
                       std::exp(-static_cast<double>(to_ns - uses.now_ns()) / kWarmingNs));
  if (away() || !ring_.Keeps(to_ns, end_ns)) return;
  GivePids(uses);
  ring_.Pass(uses, to_ns);
}

void NvmlView::SetFault(GpuFault fault, bool lasts, uint32_t xid) {
  const bool begins = lasts && (!Has(fault) || fault == GpuFault::kXid);
  faults_[static_cast<size_t>(fault)] = lasts;
  if (!begins) return;
  if (fault == GpuFault::kOffBus || fault == GpuFault::kXid) {
    state_.xids[state_.xid_count++ % gpu::kKeptXids] = fault == GpuFault::kOffBus ? kXidOffBus
                                                       : xid > 0                  ? xid
                                                                 : kXidDoubleBitError;
  } else if (fault != GpuFault::kHang) {
    energy_uj_ = 0;
    ring_.Clear();
  }
}

void NvmlView::ListProcesses(const StatedUses& uses) {
  state_.used_bytes = state_.process_count = 0;
  for (const auto& [id, use] : uses.active()) {
    state_.used_bytes += use.memory_bytes;
    const auto pid = static_cast<uint32_t>(use.process->pid);
    if (pid == 0) continue;
    gpu::Process* const end = state_.processes + state_.process_count;
    gpu::Process* const process = std::ranges::find(state_.processes, end, pid, &gpu::Process::pid);
    if (process == end) {
      *process = {.pid = pid,
                  .start_us = start_us_ + use.from_ns / 1000,
                  .life_percent = PercentOf(use.charged_us, (uses.now_ns() - use.from_ns) / 1000)};
      ++state_.process_count;
    }
    process->memory_bytes += use.memory_bytes;
  }
}

void NvmlView::Publish(StatedUses& uses) {
  GivePids(uses);
  ListProcesses(uses);
  state_.now_us = start_us_ + uses.now_ns() / 1000;
  ring_.CopyTo(start_us_, state_);
  state_.percent = uses.busy_percent();
  state_.power_mw =
      model_.idle_mw + static_cast<uint32_t>(Scaled(model_.full_mw - model_.idle_mw, uses.busy(),
                                                    StatedUses::kAllBusy));
  state_.energy_mj = energy_uj_ / 1000;
  state_.celsius = static_cast<uint32_t>(std::lround(celsius_));
  state_.clock_mhz =
      uses.busy() > 0 ? state_.top_clock_mhz : std::min(kIdleMhz, state_.top_clock_mhz);
  state_.unplugged = Has(GpuFault::kUnplug);
  state_.hung = Has(GpuFault::kHang);
  state_.xid_lasts = Has(GpuFault::kXid) || Has(GpuFault::kOffBus);
  state_.errors[gpu::kDriver] = Has(GpuFault::kReload) ? gpu::kDriverNotLoaded : gpu::kSuccess;
  state_.errors[gpu::kDevice] = away() ? gpu::kGpuIsLost : gpu::kSuccess;
  page_->Publish(state_);
}

}  // namespace accelstat
