#pragma once

#include "driver/sources/hardware/reader.h"
#include "driver/sources/nvml/stretch.h"

namespace accelstat::nvml {

// Splits a GPU's busy time among its processes. What has no known owner is unattributed.
class SampleTally {
 public:
  explicit SampleTally(const HostRoots& host) : procfs_(host.procfs), events_(host.events) {}

  // With `first`, the stretch is from before accounting began.
  void Charge(const Visit& visit, const absl::StatusOr<Library::Processes>& running,
              const Stretch& stretch, bool first, State& state, Report& report);

 private:
  // A process that may have worked in the time that is not charged yet. One that has ended is kept
  // until the samples have passed that, since its cgroup cannot be read any more.
  struct Holder {
    ProcessUse use;  // Its process is null if neither procfs nor an open has told of it.
    bool uses_mps = false;
    uint64_t gone_at_ns = 0;
  };

  // Whom an engine's samples have named last, and how much work has had no name since.
  struct Named {
    std::map<uint32_t, uint64_t> halves;  // Of a percent, by pid.
    uint64_t nameless_us = 0;
  };

  Holder& Identify(uint32_t pid);
  void NoteHolders(const Library::Processes& running, uint64_t now_ns, const State& state);
  // Returns the time that has no owner.
  uint64_t Share(const Stretch& stretch, size_t engine, bool knows_holders);
  // Null if its work is nobody's.
  ProcessUse* Payer(Holder& holder);
  bool CatchUp(const Visit& visit, uint64_t missed_us, const State& state);
  void Book(const Visit& visit, bool first, State& state, Report& report);

  const Procfs procfs_;
  const std::shared_ptr<KernelEvents> events_;
  std::map<uint32_t, Holder> holders_;
  std::array<Named, std::size(kEngines)> named_;
  bool has_read_ = false, lost_time_ = false, has_mps_ = false;
};

}  // namespace accelstat::nvml
