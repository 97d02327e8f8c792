#pragma once

#include <map>
#include <set>

#include "firmware-sim/device/device_sim.h"
#include "firmware-sim/server/port.h"

namespace accelstat {

// The contexts, networks and jobs that one attached driver has sent. Destroying it cancels the
// jobs. The simulation and the port must outlive it.
class ClientWork {
 public:
  ClientWork(DeviceSim& sim, Port& port);
  ClientWork(const ClientWork&) = delete;
  ~ClientWork();

  // kUnimplemented for a command that is not about jobs.
  absl::StatusCode Handle(const link::Command& command);
  bool has_jobs() const { return !jobs_.empty(); }
  // Whether a job that came with kStep is open. The end of each interrupts the engine.
  bool stepping() const { return !stepping_.empty(); }

  // Sends traced jobs' results, which can be thousands of events each. Contexts take turns at the
  // ring's spare room, so that no answer and no other context waits behind them.
  void TellResults();
  bool has_results() const { return !telling_.empty(); }

 private:
  struct Result {
    std::vector<uint64_t> values;
    uint32_t told = 0;
    link::Event end;
  };
  struct Context {
    int32_t uid = 0;
    uint32_t tag = 0;
    std::shared_ptr<ProbeUnit> probes;
    std::set<uint64_t> networks;
    std::set<uint64_t> jobs;
    std::deque<Result> results;
  };
  struct Loaded {
    uint64_t context;
    std::shared_ptr<const Network> network;
    uint64_t weights_id;
  };

  absl::StatusCode Load(const link::Command& command);
  absl::StatusCode Detail(const link::Command& command);
  absl::StatusCode Submit(const link::Command& command);
  absl::StatusCode SetProbes(const link::Command& command);
  absl::StatusCode Unload(uint64_t network);
  void OnEnd(uint64_t context_id, uint64_t seq, const Job& job);
  bool TellSome(Result& result);
  void CloseContext(uint64_t id);
  void AnnounceTenant(size_t index, bool active);

  DeviceSim& sim_;
  Port& port_;
  std::map<uint64_t, Context> contexts_;
  std::deque<uint64_t> telling_;  // The contexts that have results.
  std::map<uint64_t, Loaded> networks_;
  std::set<uint64_t> stepping_;
  std::map<uint64_t, std::shared_ptr<Job>>
      jobs_;  // By the number of the command that submitted each.
};

}  // namespace accelstat
