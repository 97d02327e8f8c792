#include "driver/sources/firmware/controls.h"

#include "driver/device/sampler.h"

namespace accelstat {
namespace {

constexpr uint32_t kMaxOpenCommands = 128;

}  // namespace

void FirmwareControls::OnAttach(Mailbox& mailbox) {
  mailbox_ = &mailbox;
  AskForEnd();
}

void FirmwareControls::Send(link::Command command, Then then, OnDone done) {
  if (mailbox_ == nullptr) {
    const FirmwareStatus status = source_.state().trouble.value_or(FirmwareStatus::kUnresponsive);
    return done(SourceIsAway(device_, status));
  }
  if (open_commands_ == kMaxOpenCommands) {
    return done(Error(absl::StatusCode::kResourceExhausted,
                      "accel{} already has {} commands open; wait for them", device_,
                      kMaxOpenCommands));
  }
  ++open_commands_;
  mailbox_->Send(command,
                 [this, then, done = std::move(done)](const absl::Status& status, uint32_t) {
                   --open_commands_;
                   if (status.ok() && then == Then::kSettle) return settle_(done);
                   done(status);
                 });
}

void FirmwareControls::Inject(Fault fault, uint64_t time_ns, OnDone done) {
  if (fault == Fault::kReboot) {
    // The firmware looks well until it has given its last report. An empty step ends after that.
    done = [this, done = std::move(done)](const absl::Status& status) {
      if (!status.ok()) return done(status);
      Advance(0, [done](const absl::Status&) { done(absl::OkStatus()); });
    };
  }
  Send({.code = link::Code::kInject, .address = time_ns, .flags = static_cast<uint32_t>(fault)},
       IsBufferFault(fault) ? Then::kSettle : Then::kAnswer, std::move(done));
}

void FirmwareControls::Advance(uint64_t time_ns, OnDone done) {
  Send({.code = link::Code::kAdvance, .address = time_ns}, Then::kSettle,
       [done = std::move(done)](const absl::Status& status) {
         done(absl::IsOutOfRange(status)
                  ? absl::OutOfRangeError("simulated time cannot pass 100 years")
                  : status);
       });
}

void FirmwareControls::WaitForEnd(std::weak_ptr<void> owner, OnDone done) {
  std::erase_if(end_waiters_, [](const auto& waiter) { return waiter.first.expired(); });
  end_waiters_.emplace_back(std::move(owner), std::move(done));
  AskForEnd();
}

void FirmwareControls::AskForEnd() {
  if (end_waiters_.empty() || mailbox_ == nullptr || std::exchange(asked_for_end_, true)) return;
  Send({.code = link::Code::kWaitEnd}, Then::kSettle, [this](absl::Status status) {
    asked_for_end_ = false;
    if (mailbox_ == nullptr) return;  // The next attach asks again.
    if (absl::IsFailedPrecondition(status)) {
      status = absl::FailedPreconditionError(
          "the scenario never ends; give it a duration, or use advance");
    }
    for (const auto& waiter : std::exchange(end_waiters_, {})) waiter.second(status);
  });
}

}  // namespace accelstat
