#pragma once

#include <map>

#include "firmware-sim/device/device_sim.h"
#include "firmware-sim/server/client_work.h"
#include "firmware-sim/server/faults.h"
#include "firmware-sim/server/minute_stops.h"
#include "firmware-sim/server/outbox.h"
#include "firmware-sim/server/pacer.h"
#include "firmware-sim/server/port.h"

namespace accelstat {

struct FirmwareOptions {
  const Chip* chip = &Janeiro();
  uint32_t metrics_version = 2;
  double speed = 1;
  Scenario scenario;
  SimTime start_ns = 0;                     // After a restart: where the scenario goes on from.
  std::optional<SimTime> minute_offset_ns;  // For MinuteStops.
};

// One boot of the firmware: keeps the simulation in step with the wall clock, and answers a driver.
class Firmware {
 public:
  static absl::StatusOr<std::unique_ptr<Firmware>> Boot(const FirmwareOptions& options);

  // Refuses the driver if another is attached.
  void Attach(link::Endpoint endpoint);
  // -1 without a driver.
  int doorbell() const { return port_ ? port_->endpoint().doorbell() : -1; }
  void OnDoorbell();

  // Does a few milliseconds of work at most. Returns how long it may then sleep.
  Clock::duration Work();

  bool told_to_shut_down() const { return shut_down_; }
  // It has crashed or halted, and no driver needs it any more.
  bool wants_reboot() const { return halted_ && !port_; }
  SimTime now() const { return sim_->engine().now(); }
  // As JSON.
  std::string Ledger();

 private:
  Firmware(const FirmwareOptions& options, std::unique_ptr<DeviceSim> sim);

  void Detach();
  bool Simulate();
  bool Stepping() const { return pacer_.held() && client_work_ && client_work_->stepping(); }
  void FillSensors(link::BufferInfo& info) const;
  void Handle(const link::Command& command);
  void Identify();
  absl::StatusCode SendUsage(const link::Command& command);
  absl::StatusCode Advance(const link::Command& command);
  void AnswerWaits();
  void ServeMailbox();
  Clock::duration SleepTime();
  SimTime NextFault() const;
  bool FaultAwaitsDriver() const;
  void Inject(Fault fault, uint64_t time_ns);
  void Halt(link::Notice notice);

  uint32_t metrics_version_;
  uint64_t boot_id_;
  std::unique_ptr<DeviceSim> sim_;
  Pacer pacer_;
  MinuteStops stops_;
  Outbox outbox_;
  std::unique_ptr<Port> port_;
  std::optional<ClientWork> client_work_;
  MailboxFaults faults_;
  size_t next_fault_ = 0;
  bool halted_ = false;
  bool announce_ = false;
  bool in_report_ = false;
  bool behind_ = false;
  bool shut_down_ = false;
  std::multimap<SimTime, uint64_t> advances_;  // Command numbers by the time that they wait for.
  std::vector<uint64_t> end_waits_;
};

}  // namespace accelstat
