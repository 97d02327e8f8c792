#pragma once

#include "driver/runtime/jobs.h"
#include "driver/sources/source.h"

namespace accelstat {

// The commands that steer simulated firmware: its time and its faults. A wait for the scenario's
// end outlives a restart of the firmware.
class FirmwareControls final : public TimeControl, public FaultControl {
 public:
  FirmwareControls(uint32_t device, const Source& source, const StatedUses& uses,
                   Jobs::Settle settle)
      : device_(device), source_(source), uses_(uses), settle_(std::move(settle)) {}

  void OnAttach(Mailbox& mailbox);
  void OnDetach() { mailbox_ = nullptr; }

  void Advance(uint64_t time_ns, OnDone done) override;
  void WaitForEnd(std::weak_ptr<void> owner, OnDone done) override;
  void Inject(const accel::v1::InjectRequest& request, OnDone done) override;

 private:
  enum class Then : uint8_t { kAnswer, kSettle };

  void Send(link::Command command, Then then, OnDone done);
  void AskForEnd();

  uint32_t device_;
  const Source& source_;
  const StatedUses& uses_;
  Jobs::Settle settle_;
  Mailbox* mailbox_ = nullptr;
  uint32_t open_commands_ = 0;
  std::vector<std::pair<std::weak_ptr<void>, OnDone>> end_waiters_;
  bool asked_for_end_ = false;
};

}  // namespace accelstat
