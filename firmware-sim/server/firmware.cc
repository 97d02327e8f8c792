#include "firmware-sim/server/firmware.h"

#include <spdlog/spdlog.h>

#include <random>

#include "accel/v1/accel.pb.h"
#include "proto/base/version.h"
#include "proto/json.h"

namespace accelstat {
namespace {

using absl::StatusCode;

// About a millisecond of work, so that the mailbox is answered however far behind we are.
constexpr uint64_t kEventsPerSlice = 10'000;
// Nobody sees the simulation between commands, and each command brings it up to date.
constexpr std::chrono::microseconds kLazySleep = std::chrono::milliseconds(50);
// But a client that waits for a job does.
constexpr auto kAlertSleep = std::chrono::microseconds(100);
constexpr size_t kMaxOpenWaits = 1024;

uint64_t NewBootId() {
  std::random_device random;
  return uint64_t{random()} << 32 | random() | 1;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Firmware>> Firmware::Boot(const FirmwareOptions& options) {
  ACCEL_ASSIGN(auto sim, DeviceSim::Create(*options.chip, options.scenario));
  return std::unique_ptr<Firmware>(new Firmware(options, std::move(sim)));
}

Firmware::Firmware(const FirmwareOptions& options, std::unique_ptr<DeviceSim> sim)
    : metrics_version_(options.metrics_version),
      boot_id_(NewBootId()),
      sim_(std::move(sim)),
      pacer_(options.speed) {}

void Firmware::Attach(link::Endpoint endpoint) {
  // The old driver may have gone just now, behind rings that we have not taken yet.
  for (int i = 0; i < 2; ++i) OnDoorbell();
  auto port = std::make_unique<Port>(std::move(endpoint));
  if (port_) {
    port->Notify(link::Notice::kTaken);
    return port->Flush();
  }
  port_ = std::move(port);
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
}

// Returns whether it has caught up.
bool Firmware::Simulate() {
  Engine& engine = sim_->engine();
  if (!pacer_.unlimited()) return engine.Run(pacer_.Target(), kEventsPerSlice);
  if (!engine.Run(kForever, kEventsPerSlice)) return false;
  return advances_.empty() || engine.Run(advances_.rbegin()->first);
}

Clock::duration Firmware::Work() {
  behind_ = !Simulate();
  if (port_) {
    while (const std::optional<link::Command> command = port_->NextCommand()) Handle(*command);
    AnswerWaits();
    port_->Flush();
  }
  const SimTime next_advance = advances_.empty() ? kForever : advances_.begin()->first;
  const Clock::duration due = pacer_.Until(std::min(sim_->engine().NextEvent(), next_advance));
  if (behind_) return {};
  if (port_ && port_->has_work())
    return std::min<Clock::duration>(due, std::chrono::milliseconds(1));
  if (!advances_.empty() || pacer_.unlimited()) return due;
  return std::max<Clock::duration>(
      due, client_work_ && client_work_->has_jobs() ? kAlertSleep : kLazySleep);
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
      break;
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
  link::FirmwareInfo info{.boot_id = boot_id_};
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
  if (behind_ && !pacer_.unlimited()) info.lag_ns = pacer_.Target() - info.simulated_ns;
  port_->region().buffer_info = info;
  return StatusCode::kOk;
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
         advances_.begin()->first < engine.NextEvent()) {
    port_->Answer(advances_.extract(advances_.begin()).mapped());
  }
  if (end_waits_.empty() || !sim_->finished()) return;
  for (const uint64_t seq : std::exchange(end_waits_, {})) port_->Answer(seq);
}

std::string Firmware::Ledger() {
  accel::v1::Ledger ledger;
  ledger.set_version(1);
  sim_->usage().FillLedger(metrics_version_, *ledger.mutable_totals());
  return ToJson(ledger) + "\n";
}

}  // namespace accelstat
