#pragma once

#include "daemon/loop.h"
#include "daemon/sources/firmware/kept_scenario_file.h"
#include "daemon/sources/firmware/process.h"
#include "driver/sources/firmware/firmware_source.h"

namespace accelstat {

// A firmware source that keeps itself attached: it restarts firmware that it started, and
// reconnects to any other.
class Supervisor final : public FirmwareSource {
 public:
  struct Launch {
    std::vector<std::string> args;
    KeptScenarioFile* scenario;  // Named in `args`.
  };

  // With an empty `path` it starts firmware of its own.
  Supervisor(Loop& loop, const DeviceOptions& options, std::string path, Launch launch = {});

  DeviceInfo info() const override;
  void Start(OnDone ready) override;
  void Stop() override;

 private:
  void OnDetach(const absl::Status& why) override;
  const accel::v1::KeptScenario* scenario() override {
    return launch_.scenario != nullptr ? launch_.scenario->Read() : nullptr;
  }
  absl::Status Connect();
  void Retry();
  void Reconnect();

  std::string path_;
  Launch launch_;
  std::unique_ptr<FirmwareProcess> process_;
  ReadWatch doorbell_;
  Timer retry_timer_;
  Clock::duration back_off_{};
  Clock::time_point connected_at_;
  bool serving_ = false;
  absl::Status last_loss_;
  RateLimit log_limit_;
};

}  // namespace accelstat
