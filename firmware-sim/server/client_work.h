#pragma once

#include <map>

#include "firmware-sim/device/device_sim.h"
#include "firmware-sim/server/port.h"

namespace accelstat {

// The contexts, networks and jobs that one attached driver has sent. They end when this goes.
class ClientWork {
 public:
  ClientWork(DeviceSim& sim, Port& port);
  ClientWork(const ClientWork&) = delete;
  ~ClientWork();

  // kUnimplemented for a command that is not about jobs.
  absl::StatusCode Handle(const link::Command& command);
  bool has_jobs() const { return !jobs_.empty(); }

 private:
  struct Loaded {
    uint64_t context;
    std::shared_ptr<const Network> network;
    uint64_t weights_id;
  };
  struct Running {
    uint64_t context;
    std::shared_ptr<Job> job;
  };

  absl::StatusCode Load(const link::Command& command);
  absl::StatusCode Submit(const link::Command& command);
  absl::StatusCode SetProbes(const link::Command& command);
  void TellEnd(uint64_t seq, const Job& job);
  void CloseContext(uint64_t context);
  void AnnounceTenant(size_t index, bool active);

  DeviceSim& sim_;
  Port& port_;
  std::map<uint64_t, int32_t> uids_;                       // By context.
  std::map<uint64_t, std::shared_ptr<ProbeUnit>> probes_;  // By context.
  std::map<uint64_t, Loaded> networks_;
  std::map<uint64_t, Running> jobs_;  // By the number of the command that submitted each.
};

}  // namespace accelstat
