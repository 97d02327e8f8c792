#pragma once

#include "driver/runtime/runtime.h"
#include "driver/sources/buffer_intake.h"
#include "driver/sources/firmware/collector.h"
#include "driver/sources/firmware/controls.h"
#include "driver/stated/stated_uses.h"

namespace accelstat {

// Firmware behind the link of proto/abi/link.h. It outlives each link: it counts every buffer
// once across attaches, and is the watchdog. Whoever owns it finds the firmware and attaches it.
class FirmwareSource : public Source {
 public:
  explicit FirmwareSource(const DeviceOptions& options);

  // Hands a new link to the firmware behind `socket`. Returns the doorbell: call Poll whenever it
  // is readable.
  absl::StatusOr<int> Attach(int socket);
  void Detach(const absl::Status& why);
  // Where the simulated time of lost firmware had got to.
  uint64_t lost_at_ns() const { return lost_at_ns_; }

  DeviceInfo info() const override { return info_; }
  LinkState state() const override;
  void Sample() override;
  void Acknowledge(const Position& position) override;
  void Poll() override;
  Runtime* runtime() override { return &runtime_; }
  TimeControl* time() override { return &controls_; }
  StatedUses* uses() override { return &uses_; }
  FaultControl* faults() override { return &controls_; }

 protected:
  // The link is over, and its doorbell is about to be closed.
  virtual void OnDetach(const absl::Status& why) = 0;
  // What the firmware has loaded, once it has said who it is. Null if that is unknown.
  virtual const accel::v1::KeptScenario* scenario() { return nullptr; }

  const DeviceOptions options_;

 private:
  absl::Status Identify(const link::FirmwareInfo& firmware);
  absl::StatusOr<const Chip*> ChipNamed(std::string_view name) const;
  void NoteBoot(uint64_t boot_id);
  void OnEvent(const link::Event& event);
  void OnNotice(const link::Response& notice);
  void OnReport(Report report, const link::BufferInfo& buffer);
  void NoteSensors(const link::BufferInfo& buffer, Report& report);
  void DrainAndBreak(const absl::Status& why);
  void SetWatchdog();

  DeviceInfo info_;
  Runtime runtime_;
  StatedUses uses_;
  FirmwareControls controls_;
  BufferIntake intake_;

  std::unique_ptr<Mailbox> mailbox_;
  std::unique_ptr<Collector> collector_;   // Once the firmware has said who it is.
  std::vector<link::Event> early_events_;  // Until then, since the chip decides the memory.
  size_t reports_due_ = 0;
  Clock::time_point attached_at_;
  std::optional<Clock::time_point> report_asked_at_;  // Until its last part has come.
  std::optional<FirmwareStatus> trouble_;
  uint64_t lost_at_ns_ = 0;

  std::optional<Position> received_;  // The last buffer that is in the totals or on its way there.
  accel::state::Meter meter_;
  bool lost_a_boot_ = false;  // The next report follows a gap.
  bool new_boot_ = false;     // It has not reported yet.
  bool uses_restored_ = false;
  bool draining_ = false;
  bool boot_drained_ = false;  // This boot has reported everything, so its end is no gap.
};

}  // namespace accelstat
