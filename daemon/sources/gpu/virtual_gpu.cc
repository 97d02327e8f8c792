#include "daemon/sources/gpu/virtual_gpu.h"

#include <cmath>

#include "driver/report/counters.h"

namespace accelstat {
namespace {

constexpr uint64_t kGpuEndOfTimeNs = 10 * kMaxDurationNs;
// Simulated time outlasts the daemon, so every report is of the same boot.
constexpr uint64_t kOnlyBoot = 1;
constexpr auto kLongestTurn = std::chrono::milliseconds(2);
constexpr auto kShortestSampleGap = std::chrono::milliseconds(20);

}  // namespace

VirtualGpu::VirtualGpu(const DeviceOptions& options, std::shared_ptr<GpuHost> host)
    : options_(options), host_(std::move(host)) {
  uses_.set_memory_bytes(host_->model.memory_bytes);
  host_->gpus.push_back(this);
}

DeviceInfo VirtualGpu::info() const {
  return {.kind = "simulated",
          .chip = &RealChip(host_->model.name),
          .sensors = {true, true, true},
          .may_be_slow = true,
          .ends_with_daemon = true,
          .advice = "it is a virtual GPU, whose usage is stated with 'use'"};
}

void VirtualGpu::Start(OnDone ready) {
  if (const absl::Status status = listener().OnInfo(info()); !status.ok()) {
    return ready(At(fmt::format("accel{}", options_.index), status));
  }
  auto page = GpuPageFile::Create(host_->folder(), options_.index);
  if (!page.ok()) return ready(page.status());
  // A killed daemon may have had more GPUs.
  if (this == host_->gpus.back())
    unlink(fmt::format("{}/gpu{}", host_->folder(), options_.index + 1).c_str());
  const accel::state::VirtualGpu& saved = listener().saved().state.virtual_gpu();
  skipped_ns_ = std::min(saved.now_ns(), kGpuEndOfTimeNs);
  Report booked_before{.condition = {.simulated_ns = skipped_ns_}};
  uses_.Pass(booked_before);
  uses_.Restore(listener().saved().stated);
  const int64_t start_us = options_.clock_start
                               ? *options_.clock_start * kUsPerSecond
                               : UnixUs() - static_cast<int64_t>(skipped_ns_ / 1000);
  view_.emplace(host_->model, options_.index, static_cast<uint64_t>(start_us), saved.energy_uj(),
                *std::move(page));
  started_at_ = Clock::now();
  listener().Settle(std::move(ready));
}

// At the highest speed, time goes as far as anything is stated.
uint64_t VirtualGpu::DueNs() const {
  if (std::isinf(host_->speed)) {
    const uint64_t end_ns = uses_.end_ns();
    return std::max(skipped_ns_, end_ns == StatedUses::kNever ? uses_.now_ns() : end_ns);
  }
  const double paced_ns = static_cast<double>(ToNs(Clock::now() - started_at_)) * host_->speed;
  return std::min(skipped_ns_ + static_cast<uint64_t>(std::min(paced_ns, 4e18)), kGpuEndOfTimeNs);
}

void VirtualGpu::Sample() {
  asked_ = true;
  Poll();
}

// A report can ask for the next before it returns, so this loops where it might recurse.
void VirtualGpu::Poll() {
  if (!view_ || stopped_ || std::exchange(reporting_, true)) return;
  const Clock::time_point turn_ends = Clock::now() + kLongestTurn;
  while (asked_ && Clock::now() < turn_ends) {
    asked_ = false;
    listener().OnReport(NextReport());
  }
  reporting_ = false;
  if (asked_) return listener().WakeAt(Clock::now());
  if (!end_waiters_.empty() && uses_.end_ns() == uses_.now_ns()) {
    for (auto& [owner, done] : std::exchange(end_waiters_, {})) listener().Settle(std::move(done));
  }
  if (host_->speed == 0 || std::isinf(host_->speed)) return;
  // NVML has a new sample in each period, whether or not anybody asks the daemon.
  if (Clock::now() >= next_sample_at_) {
    const double gap_ns = static_cast<double>(host_->model.sample_period_ns) / 2 / host_->speed;
    next_sample_at_ =
        Clock::now() +
        std::max<Clock::duration>(kShortestSampleGap,
                                  std::chrono::nanoseconds(std::llround(std::min(gap_ns, 1e9))));
    listener().Settle([](const absl::Status&) {});
  }
  listener().WakeAt(next_sample_at_);
}

Report VirtualGpu::NextReport() {
  const uint64_t from_ns = uses_.now_ns();
  const uint64_t goal_ns = goal_ns_.value_or(std::max(DueNs(), from_ns));
  const uint64_t to_ns =
      std::min({goal_ns, uses_.next_change_ns(), from_ns + StatedUses::kLongestStepNs});
  const uint64_t span_us = to_ns / 1000 - from_ns / 1000;
  goal_ns_ = to_ns < goal_ns ? std::optional(goal_ns) : std::nullopt;
  Report report{.position = {kOnlyBoot},
                .more_follows = to_ns < goal_ns,
                .condition = {.simulated_ns = to_ns, .time_held = host_->speed == 0},
                .holds = std::vector<Hold>(),
                .step = {{span_us * 1000, goal_ns - to_ns}}};
  if (report.condition.time_held) report.covers.start_us = UnixUs();
  view_->Pass(uses_, to_ns, goal_ns);
  const uint64_t busy_us = uses_.Pass(report);

  const uint64_t idle_uw = uint64_t{host_->model.idle_mw} * 1000;
  const uint64_t work_uw = uint64_t{host_->model.full_mw} * 1000 - idle_uw;
  const uint64_t energy_uj =
      view_->away() ? 0 : EnergyUj(idle_uw, span_us) + EnergyUj(work_uw, busy_us);
  report.meter = {.energy_uj = energy_uj, .span_ns = span_us * 1000, .idle_uw = idle_uw};
  view_->AddEnergy(energy_uj);
  if (to_ns > from_ns || view_->away()) {
    accel::state::VirtualGpu& saved = *report.state.emplace().mutable_virtual_gpu();
    saved.set_now_ns(to_ns);
    saved.set_energy_uj(view_->energy_uj());
  }
  if (report.more_follows) {
    uses_.ForgetListed();
  } else {
    view_->Publish(uses_);
    uses_.ListProcesses(report);
  }
  Describe(report.condition);
  return report;
}

void VirtualGpu::Describe(Condition& condition) const {
  const gpu::State& shown = view_->state();
  for (const auto& [name, figure] : kFigures) condition.bases.*figure = Basis::kSimulated;
  condition.nvml_index = condition.node_number = options_.index;
  condition.pci_address = fmt::format("0000:{:02x}:00.0", shown.pci_bus);
  condition.absent = view_->away();
  condition.failed = view_->Has(GpuFault::kOffBus);
  for (size_t fault = 0; fault < std::size(kGpuFaultNames); ++fault) {
    if (!view_->Has(static_cast<GpuFault>(fault))) continue;
    condition.notes.push_back(fmt::format("the fault {} has been injected", kGpuFaultNames[fault]));
  }
  if (condition.absent) return;
  condition.temperature_mc = static_cast<int32_t>(shown.celsius * 1000);
  condition.power_uw = uint64_t{shown.power_mw} * 1000;
  condition.memory = {{"vram", shown.used_bytes, shown.total_bytes}};
}

void VirtualGpu::Advance(uint64_t time_ns, OnDone done) {
  if (std::isinf(host_->speed)) skipped_ns_ = DueNs();
  if (time_ns > kGpuEndOfTimeNs - std::min(DueNs(), kGpuEndOfTimeNs)) {
    return done(absl::OutOfRangeError("simulated time cannot pass 100 years"));
  }
  skipped_ns_ += time_ns;
  listener().Settle(std::move(done));
}

void VirtualGpu::WaitForEnd(std::weak_ptr<void> owner, OnDone done) {
  if (uses_.end_ns() == StatedUses::kNever) {
    return done(absl::FailedPreconditionError(
        "the scenario never ends; give it a duration, or use advance"));
  }
  std::erase_if(end_waiters_, [](const auto& waiter) { return waiter.first.expired(); });
  end_waiters_.emplace_back(std::move(owner), std::move(done));
  listener().Settle([this](const absl::Status&) { listener().WakeAt(Clock::now()); });
}

void VirtualGpu::Inject(const accel::v1::InjectRequest& request, OnDone done) {
  const auto place =
      FindFault(request.fault(), {std::begin(kGpuFaultNames), std::end(kGpuFaultNames)});
  if (!place.ok()) return done(At("a virtual GPU", place.status()));
  const auto fault = static_cast<GpuFault>(*place);
  if (request.time_ns() > 0) {
    return done(Invalid("a time does not apply: a GPU's fault lasts until it is ended"));
  }
  if (request.xid() > 0 && fault != GpuFault::kXid) {
    return done(Invalid("an Xid's number does not apply to {}", kGpuFaultNames[*place]));
  }
  // All GPUs have one driver.
  const std::vector<VirtualGpu*> hit = fault == GpuFault::kReload ? host_->gpus : std::vector{this};
  const auto left = std::make_shared<size_t>(hit.size());
  for (VirtualGpu* one : hit) {
    // The time before the fault is reported first.
    one->listener().Settle([=](const absl::Status&) {
      one->view_->SetFault(fault, !request.end(), request.xid());
      one->uses_.SetAway(one->view_->away());
      one->listener().Settle([left, done](const absl::Status& status) {
        if (--*left == 0) done(status);
      });
    });
  }
}

}  // namespace accelstat
