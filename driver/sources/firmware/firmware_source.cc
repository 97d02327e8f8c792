#include "driver/sources/firmware/firmware_source.h"

#include "driver/energy/meter.h"
#include "driver/stated/stated_on_chip.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr auto kLongestReport = std::chrono::minutes(1);  // On top of the watchdog's time.
constexpr size_t kMaxReportsDue = 8;         // Sound firmware asks again only once it was answered.
constexpr size_t kMaxEarlyEvents = 1 << 17;  // Twice a scenario's most tenants.

template <size_t N>
std::string_view PaddedText(const char (&field)[N]) {
  return {field, strnlen(field, N)};
}

}  // namespace

FirmwareSource::FirmwareSource(const DeviceOptions& options)
    : options_(options),
      info_{.kind = "simulated",
            .chip = options.chip,
            .coverage = Coverage::Of(*options.chip),
            .runs_jobs = true},
      runtime_(options, [this](OnDone done) { listener().Settle(std::move(done)); }),
      controls_(options.index, *this, uses_,
                [this](OnDone done) { listener().Settle(std::move(done)); }),
      intake_(options.index) {}

LinkState FirmwareSource::state() const {
  if (collector_) return {LinkState::kUp, trouble_, collector_->asking_since()};
  if (mailbox_) return {LinkState::kComingUp, trouble_, attached_at_};
  return {LinkState::kDown, trouble_};
}

absl::StatusOr<int> FirmwareSource::Attach(int socket) {
  ACCEL_ASSIGN(link::Endpoint endpoint, link::Endpoint::Offer(socket));
  mailbox_ = std::make_unique<Mailbox>(
      std::move(endpoint), [this](const link::Response& notice) { OnNotice(notice); },
      [this](const link::Event& event) { OnEvent(event); });
  attached_at_ = Clock::now();
  mailbox_->Send({.code = link::Code::kFirmwareInfo}, [this](const absl::Status& status, uint32_t) {
    if (!mailbox_) return;
    mailbox_->Break(status.ok() ? Identify(link::CopyOnce(mailbox_->region().firmware)) : status);
  });
  SetWatchdog();
  return mailbox_->doorbell();
}

absl::Status FirmwareSource::Identify(const link::FirmwareInfo& firmware) {
  if (firmware.link_version != link::kVersion || firmware.boot_id == 0) {
    return Invalid("it has link version {} and boot id {}; we need version {} and an id above 0",
                   firmware.link_version, firmware.boot_id, link::kVersion);
  }
  ACCEL_ASSIGN(const Chip* chip, ChipNamed(PaddedText(firmware.chip)));
  DeviceInfo identified = info();
  identified.chip = chip;
  identified.coverage = Coverage::Of(*chip);
  identified.version = Printable(PaddedText(firmware.version));
  const bool has_sensors = (firmware.features & link::kSensors) != 0;
  identified.sensors = {has_sensors, has_sensors, has_sensors};
  identified.tells_processes = (firmware.features & link::kTags) != 0;
  identified.steps_jobs = (firmware.features & link::kStepping) != 0;
  ACCEL_TRY(listener().OnInfo(identified));
  if (chip != info_.chip) runtime_.memory = DeviceMemory(*chip);
  info_ = identified;
  uses_.set_memory_bytes(runtime_.memory.Capacity(accel::v1::DRAM));
  if (const accel::v1::KeptScenario* kept = received_ ? nullptr : scenario()) {
    runtime_.contexts.SetTenantJobs({kept->tenant_jobs().begin(), kept->tenant_jobs().end()});
    ACCEL_TRY(uses_.AddAll(*kept, options_.index));
  }
  NoteBoot(firmware.boot_id);
  const Position& counted = listener().position();
  if (counted.boot_id == firmware.boot_id) collector_->Acknowledge(counted.number);
  runtime_.contexts.OnAttach(*mailbox_, info_.tells_processes);
  for (const link::Event& event : std::exchange(early_events_, {})) OnEvent(event);
  listener().OnUp();
  controls_.OnAttach(*mailbox_);
  return absl::OkStatus();
}

absl::StatusOr<const Chip*> FirmwareSource::ChipNamed(std::string_view name) const {
  if (name == options_.chip->name) return options_.chip;
  absl::StatusOr<const Chip*> builtin = FindChip(name);
  if (builtin.ok()) return builtin;
  return Invalid("it is an unknown chip, {}; give acceld its file with --chip", Quote(name));
}

// Starts collecting where this boot left off, or from its beginning.
void FirmwareSource::NoteBoot(uint64_t boot_id) {
  if (!received_) meter_ = listener().saved().state.meter();
  Position& received = received_ ? *received_ : received_.emplace(listener().position());
  if (boot_id != received.boot_id) {
    lost_a_boot_ |= received.boot_id != 0 && !boot_drained_;
    received = {boot_id};
    new_boot_ = true;
  }
  boot_drained_ = draining_ = false;
  collector_ = std::make_unique<Collector>(*mailbox_, boot_id, received.number,
                                           std::bind_front(&FirmwareSource::OnReport, this));
}

void FirmwareSource::Sample() {
  if (!report_asked_at_) report_asked_at_ = Clock::now();
  collector_->Ask();
  SetWatchdog();
}

void FirmwareSource::NoteSensors(const link::BufferInfo& buffer, Report& report) {
  Condition& condition = report.condition;
  condition.bases.energy = condition.bases.power = condition.bases.temperature = Basis::kSimulated;
  condition.temperature_mc = buffer.temperature_mc;
  condition.power_uw = buffer.power_uw;
  if (new_boot_) {
    meter_.Clear();
    // If another driver has had this boot's first usage, the energy of that is not ours either.
    if (report.position.number == report.EnsureFirmware().buffers.size()) ReadMeter(meter_, 0, 0);
  }
  report.meter = ReadMeter(meter_, buffer.energy_uj, buffer.simulated_ns);
  if (report.meter) report.meter->idle_uw = uint64_t{info_.chip->suspended_mw} * 1000;
  const bool moved = new_boot_ || !report.meter || report.meter->energy_uj > 0;
  if (moved) *report.state.emplace().mutable_meter() = meter_;
}

void FirmwareSource::OnReport(Report report, const link::BufferInfo& buffer) {
  // An earlier daemon did not store the idle buffers that it took, so their numbers are missing.
  if (received_ && received_->idle) report.gap.reset();
  if (std::exchange(lost_a_boot_, false)) report.gap = {gap::kReset};
  // Held time passes in steps, and a new boot did no work before it began.
  if (report.condition.time_held || new_boot_) report.covers.start_us = UnixUs();
  received_ = report.position;
  if (!report.more_follows) report_asked_at_.reset();
  intake_.Decode(report.EnsureFirmware());
  report.condition.bases = {.time = Basis::kSimulated, .memory = Basis::kSimulated};
  if (info_.sensors.any()) NoteSensors(buffer, report);
  new_boot_ = false;
  runtime_.contexts.Attribute(report);
  AddStatedUsage(uses_, *info_.chip, report,
                 std::exchange(uses_restored_, true) ? nullptr : &listener().saved().stated);
  runtime_.contexts.HoldMemoryOf(uses_.active());
  listener().OnReport(std::move(report));
}

void FirmwareSource::Acknowledge(const Position& position) {
  collector_->Acknowledge(position.number);
  if (!report_asked_at_) trouble_.reset();
}

void FirmwareSource::OnEvent(const link::Event& event) {
  if (!collector_) {
    if (early_events_.size() < kMaxEarlyEvents) early_events_.push_back(event);
  } else if (event.type != link::EventType::kReportDue) {
    runtime_.contexts.OnEvent(event);
  } else if (reports_due_ < kMaxReportsDue) {
    ++reports_due_;
    listener().Settle([this](const absl::Status&) { --reports_due_; });
  }
}

void FirmwareSource::OnNotice(const link::Response& notice) {
  switch (static_cast<link::Notice>(notice.code)) {
    case link::Notice::kCrash:
      return mailbox_->Break(absl::AbortedError("it reported a crash"));
    case link::Notice::kTaken:
      return mailbox_->Break(absl::AlreadyExistsError("another driver is attached to it"));
    case link::Notice::kJobLockup:
      return DrainAndBreak(absl::DeadlineExceededError("a job made no progress"));
    case link::Notice::kRebooting:
      return DrainAndBreak(absl::CancelledError("it is rebooting"));
  }
}

// Firmware that has stopped work but still answers gives a last report, so nothing is lost.
void FirmwareSource::DrainAndBreak(const absl::Status& why) {
  if (!collector_ || std::exchange(draining_, true)) return;
  listener().Settle([this, why](const absl::Status& status) {
    if (!status.ok()) return;
    boot_drained_ = true;
    mailbox_->Break(why);
    listener().WakeAt(Clock::now());
  });
}

void FirmwareSource::Detach(const absl::Status& why) {
  if (!mailbox_) return;
  const bool timed_out = absl::IsDeadlineExceeded(why), orderly = absl::IsCancelled(why);
  // A failed attempt to come back is not a new incident.
  if (collector_) {
    if (!orderly) listener().Count(timed_out ? &Incidents::timeouts : &Incidents::crashes);
    lost_at_ns_ = std::atomic_ref(mailbox_->region().simulated_ns).load();
  }
  if (collector_ || !trouble_) {
    trouble_ = timed_out || orderly ? FirmwareStatus::kUnresponsive : FirmwareStatus::kCrashed;
  }
  OnDetach(why);
  // The callbacks below must find the link gone, but these two still alive.
  const std::unique_ptr<Mailbox> mailbox = std::move(mailbox_);
  const std::unique_ptr<Collector> collector = std::move(collector_);
  report_asked_at_.reset();
  early_events_.clear();
  const absl::Status lost = Error(absl::StatusCode::kAborted, "accel{} lost its firmware: {}",
                                  options_.index, Message(why));
  controls_.OnDetach();
  runtime_.contexts.OnDetach(lost);
  mailbox->FailAll(lost);
  listener().OnDown(lost);
}

void FirmwareSource::Poll() {
  if (!mailbox_) return;
  // Answers first: if we were the slow ones, the firmware is not to blame.
  if (const absl::Status status = mailbox_->Receive(); !status.ok()) return Detach(status);
  const Clock::time_point now = Clock::now();
  if (const auto since = state().silent_since; since && now >= *since + options_.watchdog) {
    return Detach(Error(absl::StatusCode::kDeadlineExceeded, "it did not answer for {}",
                        FormatDurationNs(static_cast<double>(ToNs(options_.watchdog)))));
  }
  if (report_asked_at_ && now >= *report_asked_at_ + options_.watchdog + kLongestReport) {
    return Detach(absl::DeadlineExceededError("its report took too long"));
  }
  SetWatchdog();
}

void FirmwareSource::SetWatchdog() {
  if (const auto since = state().silent_since) listener().WakeAt(*since + options_.watchdog);
}

}  // namespace accelstat
