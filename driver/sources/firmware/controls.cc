#include "driver/sources/firmware/controls.h"

#include "driver/device/sampler.h"
#include "driver/stated/stated_uses.h"
#include "proto/abi/fault.h"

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

void FirmwareControls::Inject(const accel::v1::InjectRequest& request, OnDone done) {
  const absl::StatusOr<Fault> parsed = ParseFault(request.fault());
  if (!parsed.ok()) return done(parsed.status());
  const Fault fault = *parsed;
  const uint64_t time_ns = request.time_ns();
  if (time_ns > 0 && !TakesTime(fault))
    return done(Invalid("a time does not apply to {}", kFaultNames[static_cast<size_t>(fault)]));
  if (request.end() || request.xid() > 0)
    return done(
        Invalid("only the faults of a virtual GPU have an Xid, or last until they are ended"));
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
  // A report at each change of the stated uses lets the history date their time.
  uint64_t step_ns = uses_.next_change_ns() - uses_.now_ns();
  if (!uses_.active().empty()) step_ns = std::min(step_ns, StatedUses::kLongestStepNs);
  if (step_ns < time_ns && time_ns <= 10 * kMaxDurationNs) {
    done = [this, rest_ns = time_ns - step_ns, done = std::move(done)](const absl::Status& status) {
      status.ok() ? Advance(rest_ns, done) : done(status);
    };
    time_ns = step_ns;
  }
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
