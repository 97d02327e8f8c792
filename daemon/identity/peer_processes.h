#pragma once

#include "daemon/blocking_thread.h"
#include "daemon/identity/peer.h"
#include "driver/host/procfs.h"

namespace accelstat {

// Finds a client's command, job and ancestors. procfs takes locks that others may hold, so it is
// read off the loop.
class PeerProcesses {
 public:
  // A peer's pid is one of our own namespace, so another's procfs cannot be used.
  PeerProcesses(Loop& loop, const Procfs& procfs)
      : loop_(loop),
        procfs_(procfs.kind() == Procfs::Kind::kForeign ? Procfs("/proc", procfs.job_kinds())
                                                        : procfs) {}

  // If the process cannot be read, the result has only its pid and uid.
  void Identify(const Peer& peer, std::function<void(HostProcess)> done) {
    if (!thread_) thread_.emplace(loop_, std::chrono::seconds(1), [] {});
    const auto process = std::make_shared<HostProcess>(
        HostProcess{.pid = peer.pid, .account = {static_cast<int32_t>(peer.uid)}});
    const auto read = [procfs = procfs_, process, uid = peer.uid] {
      std::optional<HostProcess> found = procfs.Identify(process->pid);
      // The peer may have ended, and its pid gone to someone else's process.
      if (found && procfs.RealUid(process->pid) == uid) *process = *std::move(found);
      return absl::OkStatus();
    };
    thread_->Run(read, [process, done = std::move(done)](const absl::Status&) { done(*process); });
  }

 private:
  Loop& loop_;
  Procfs procfs_;
  std::optional<BlockingThread> thread_;
};

}  // namespace accelstat
