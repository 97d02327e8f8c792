#include "firmware-sim/server/firmware.h"

#include <random>

#include "accel/v1/accel.pb.h"
#include "proto/base/version.h"
#include "proto/formats/json.h"

namespace accelstat {
namespace {

using absl::StatusCode;

// A fraction of a millisecond of work, so the mailbox is answered even when the simulation lags.
constexpr uint64_t kEventsPerSlice = 2000;
// Nobody sees the simulation between commands, and each one updates it, so sleeps can be long.
constexpr std::chrono::microseconds kLazySleep = std::chrono::milliseconds(50);
// The sleep while clients have jobs, whose ends they may be waiting for.
constexpr auto kAlertSleep = std::chrono::microseconds(100);
constexpr size_t kMaxOpenWaits = 1024;

uint64_t NewBootId() {
  std::random_device random;
  return uint64_t{random()} << 32 | random() | 1;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Firmware>> Firmware::Boot(const FirmwareOptions& options) {
  ACCEL_ASSIGN(auto sim,
               DeviceSim::Create(*options.chip, options.scenario, nullptr, options.start_ns));
  return std::unique_ptr<Firmware>(new Firmware(options, std::move(sim)));
}

Firmware::Firmware(const FirmwareOptions& options, std::unique_ptr<DeviceSim> sim)
    : metrics_version_(options.metrics_version),
      boot_id_(NewBootId()),
      sim_(std::move(sim)),
      pacer_(options.speed),
      stops_(sim_->engine(), options.minute_offset_ns) {
  pacer_.Skip(options.start_ns);
  while (NextFault() <= options.start_ns) ++next_fault_;
}

void Firmware::Attach(link::Endpoint endpoint) {
  // Drain the doorbell first: the old driver's hang-up may be hidden behind unread bytes.
  for (int i = 0; i < 2; ++i) OnDoorbell();
  auto port = std::make_unique<Port>(std::move(endpoint));
  if (port_) {
    port->Notify(link::Notice::kTaken);
    port->Flush();
    return port->RingIfNews();
  }
  // The driver finds the link closed, and attaches again after the reboot.
  if (halted_) return;
  port_ = std::move(port);
  faults_.Reset();
  client_work_.emplace(*sim_, *port_);
  outbox_.Rewind();
  announce_ = true;
  in_report_ = false;
}

void Firmware::OnDoorbell() {
  if (port_ && !port_->endpoint().QuietDoorbell()) Detach();
}

void Firmware::Detach() {
  outbox_.Acknowledge(port_->acknowledged());
  advances_.clear();
  end_waits_.clear();
  client_work_.reset();
  port_.reset();
  faults_.Reset();
}

SimTime Firmware::NextFault() const {
  const std::vector<TimedFault>& faults = sim_->scenario().faults;
  return next_fault_ < faults.size() ? faults[next_fault_].at_ns : kForever;
}

// Time stops at a fault until a driver has acknowledged a report; else it would only lose usage.
bool Firmware::FaultAwaitsDriver() const {
  return now() == NextFault() && (!port_ || port_->acknowledged() == 0);
}

// Returns whether it has caught up.
bool Firmware::Simulate() {
  Engine& engine = sim_->engine();
  SimTime target = kForever;
  const bool stepping = Stepping();
  if (!pacer_.unlimited() && !stepping) {
    target = pacer_.Target();
  } else if (engine.NextEvent() == kForever && !advances_.empty()) {
    target = advances_.rbegin()->first;
  }
  const SimTime stop = stops_.Next();
  const bool arrived = engine.Run(std::min({target, stop, NextFault()}), kEventsPerSlice);
  if (stepping) pacer_.SkipTo(engine.now());
  if (sim_->scheduler().locked_up()) Halt(link::Notice::kJobLockup);
  if (!arrived || halted_) return halted_;
  if (engine.now() != NextFault() || stops_.waiting()) return true;
  if (FaultAwaitsDriver()) return true;
  const TimedFault& due = sim_->scenario().faults[next_fault_++];
  Inject(due.fault, due.time_ns);
  return false;
}

void Firmware::Inject(Fault fault, uint64_t time_ns) {
  if (fault == Fault::kCrash) return Halt(link::Notice::kCrash);
  if (fault == Fault::kReboot) return Halt(link::Notice::kRebooting);
  if (fault == Fault::kLockup) {
    sim_->JamNextFence();
  } else {
    faults_.Inject(fault, time_ns);
  }
}

void Firmware::Halt(link::Notice notice) {
  if (std::exchange(halted_, true) || !port_) return;
  port_->Notify(notice);
  if (notice == link::Notice::kCrash) faults_.Inject(Fault::kHang, 0);
}

Clock::duration Firmware::Work() {
  behind_ = !halted_ && !Simulate();
  if (port_) ServeMailbox();
  return SleepTime();
}

void Firmware::ServeMailbox() {
  std::atomic_ref(port_->region().simulated_ns).store(now());
  while (!faults_.hung()) {
    if (const std::optional<uint64_t> seq = faults_.Due()) port_->Answer(*seq);
    const std::optional<link::Command> command = port_->NextCommand();
    if (!command) break;
    Handle(*command);
  }
  if (!faults_.hung() && !halted_) AnswerWaits();
  if (stops_.TakeNewWait()) port_->Tell({.type = link::EventType::kReportDue});
  port_->Flush();
  client_work_->TellResults();
  port_->RingIfNews();
}

Clock::duration Firmware::SleepTime() {
  if (behind_) return {};
  Clock::duration limit = faults_.TimeLeft();
  if (port_ && (port_->has_work() || client_work_->has_results()) && !faults_.hung())
    limit = std::min<Clock::duration>(limit, std::chrono::milliseconds(1));
  if (halted_ || stops_.waiting()) return limit;
  if (FaultAwaitsDriver()) return port_ ? std::chrono::milliseconds(1) : limit;
  if (Stepping() && sim_->engine().NextEvent() != kForever) return {};
  const bool awaited = !advances_.empty() && !faults_.hung();
  limit = std::min(
      limit, pacer_.Until(std::min(NextFault(), awaited ? advances_.begin()->first : kForever)));
  const Clock::duration due = pacer_.Until(sim_->engine().NextEvent());
  if (pacer_.unlimited() && stops_.Next() != kForever) return {};
  if (awaited || pacer_.unlimited()) return std::min(limit, due);
  const bool alert = client_work_ && client_work_->has_jobs();
  return std::min(limit, std::max<Clock::duration>(due, alert ? kAlertSleep : kLazySleep));
}

void Firmware::Handle(const link::Command& command) {
  const bool can_wait = advances_.size() + end_waits_.size() < kMaxOpenWaits;
  StatusCode code = StatusCode::kOk;
  switch (command.code) {
    case link::Code::kShutdown:
      shut_down_ = true;
      break;
    case link::Code::kFirmwareInfo:
      Identify();
      break;
    case link::Code::kGetUsageV1:
    case link::Code::kGetUsageV2:
      code = SendUsage(command);
      if (code != StatusCode::kOk) break;
      if (faults_.Delay(command.seq)) return;
      port_->Answer(command.seq);
      return MailboxFaults::TearIfMarked(*port_, port_->Lent(command));
    case link::Code::kInject:
      if (command.flags >= std::size(kFaultNames))
        return port_->Answer(command.seq, StatusCode::kInvalidArgument);
      port_->Answer(command.seq);
      return Inject(static_cast<Fault>(command.flags), command.address);
    case link::Code::kAdvance:
      code = can_wait ? Advance(command) : StatusCode::kResourceExhausted;
      if (code == StatusCode::kOk) return;
      break;
    case link::Code::kWaitEnd:
      if (can_wait && !sim_->endless()) return end_waits_.push_back(command.seq);
      code = can_wait ? StatusCode::kFailedPrecondition : StatusCode::kResourceExhausted;
      break;
    default:
      code = client_work_->Handle(command);
  }
  port_->Answer(command.seq, code);
}

void Firmware::Identify() {
  link::FirmwareInfo info{.boot_id = boot_id_,
                          .features = link::kSensors | link::kStepping | link::kTags};
  sim_->chip().name.copy(info.chip, sizeof info.chip);
  fmt::format("accel-fwsim {}", Version()).copy(info.version, sizeof info.version);
  port_->region().firmware = info;
}

StatusCode Firmware::SendUsage(const link::Command& command) {
  const bool asks_v2 = command.code == link::Code::kGetUsageV2;
  if (asks_v2 && metrics_version_ == 1) return StatusCode::kUnimplemented;
  const std::span<uint8_t> lent = port_->Lent(command);
  if (lent.size() < kUsageBufferBytes) return StatusCode::kInvalidArgument;
  outbox_.Acknowledge(port_->acknowledged());
  if ((!in_report_ || !outbox_.has_unsent()) && !outbox_.full()) {
    const uint32_t version = asks_v2 && command.flags >= 2 ? 2 : 1;
    const std::vector<Record> records = sim_->TakeReport(version, std::exchange(announce_, false));
    stops_.NoteReport();
    for (auto& buffer : faults_.TakeBadBuffers(version)) outbox_.Add(std::move(buffer));
    for (auto& buffer : PackRecords(version, records)) outbox_.Add(std::move(buffer));
  }
  if (!outbox_.has_unsent()) return StatusCode::kResourceExhausted;

  link::BufferInfo info{.number = outbox_.next_number(),
                        .frequency_khz = sim_->khz(),
                        .simulated_ns = sim_->engine().now()};
  const std::vector<uint8_t>& buffer = outbox_.Send();
  std::copy(buffer.begin(), buffer.end(), lent.begin());
  in_report_ = outbox_.has_unsent();
  if (in_report_) info.flags |= link::kMoreFollows;
  if (sim_->suspended()) info.flags |= link::kSuspended;
  if (pacer_.held()) info.flags |= link::kTimeHeld;
  FillSensors(info);
  if (behind_ && !pacer_.unlimited()) info.lag_ns = pacer_.Target() - info.simulated_ns;
  port_->region().buffer_info = info;
  return StatusCode::kOk;
}

void Firmware::FillSensors(link::BufferInfo& info) const {
  const auto scaled = [](double value, double scale, double most) {
    return std::round(std::clamp(value * scale, 0.0, most));
  };
  const EnergyMeter::Reading reading = sim_->sensors();
  info.energy_uj = static_cast<uint64_t>(scaled(reading.joules, 1e6, 1e19));
  info.power_uw = static_cast<uint64_t>(scaled(reading.watts, 1e6, 1e19));
  info.temperature_mc = static_cast<int32_t>(scaled(reading.celsius, 1e3, INT32_MAX));
}

StatusCode Firmware::Advance(const link::Command& command) {
  const SimTime from = pacer_.unlimited() ? sim_->engine().now() : pacer_.Target();
  if (command.address > model::kEndOfTime - std::min(from, model::kEndOfTime)) {
    return StatusCode::kOutOfRange;
  }
  pacer_.Skip(command.address);
  advances_.emplace(from + command.address, command.seq);
  return StatusCode::kOk;
}

void Firmware::AnswerWaits() {
  Engine& engine = sim_->engine();
  while (!advances_.empty() && advances_.begin()->first <= engine.now() &&
         advances_.begin()->first < std::min(engine.NextEvent(), NextFault())) {
    port_->Answer(advances_.extract(advances_.begin()).mapped());
  }
  if (end_waits_.empty() || NextFault() != kForever || !sim_->finished()) return;
  for (const uint64_t seq : std::exchange(end_waits_, {})) port_->Answer(seq);
}

std::string Firmware::Ledger() {
  accel::v1::Ledger ledger;
  ledger.set_version(1);
  sim_->usage().FillLedger(metrics_version_, *ledger.mutable_totals());
  return ToJson(ledger) + "\n";
}

}  // namespace accelstat
