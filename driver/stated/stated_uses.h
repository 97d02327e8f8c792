// Usage that is stated, such as "a quarter busy for two hours", and not run. Passing time costs the
// same however much of it passes, and the sums do not depend on how it is cut into reports.
#pragma once

#include <absl/container/btree_map.h>

#include "driver/report/report.h"

namespace accelstat {

class StatedUses {
 public:
  static constexpr uint64_t kNever = UINT64_MAX;
  static constexpr uint64_t kAllBusy = 1'000'000'000;
  static constexpr size_t kMostAtOnce = 512, kMostWaiting = 1 << 17;
  // The history spreads a report over no more than this.
  static constexpr uint64_t kLongestStepNs = uint64_t{366} * 86'400 * 1'000'000'000;

  struct Use {
    std::shared_ptr<const HostProcess> process;  // Its `start` is the use's id.
    uint64_t busy = 0;                           // As it was stated, in parts of kAllBusy.
    uint64_t memory_bytes = 0;
    uint64_t from_ns = 0, until_ns = kNever;
    uint64_t busy_ns = 0;  // Up to the last change of the shares.
    uint64_t charged_us = 0;
    uint64_t listed_us = 0;  // What the device's table of processes has.
  };
  using Active = std::map<uint64_t, Use>;  // By id.

  void set_memory_bytes(uint64_t bytes) { memory_bytes_ = bytes; }
  // The request must have its uid. It fails if the use would not fit at some time.
  absl::StatusOr<accel::v1::Use> Add(const accel::v1::UseRequest& request);
  // Those of a scenario that are for this device.
  absl::Status AddAll(const accel::v1::KeptScenario& scenario, uint32_t device);
  // What is left of those that an earlier daemon saved goes on from now, under the same ids.
  void Restore(const accel::state::Stated& saved);
  absl::Status End(uint64_t id);
  // While the device is away, nobody holds it or gets any of its time.
  void SetAway(bool away);
  // From now on the use has this pid.
  void SetPid(uint64_t id, pid_t pid);

  // Moves time on to the report's `simulated_ns`, and adds the holds and the busy time, of which
  // there may be `room_us`. Returns the busy time.
  uint64_t Pass(Report& report, uint64_t room_us = kNever);
  // Lists the active uses in a report. Once one has lacked them, call ForgetListed.
  void ListProcesses(Report& report);
  void ForgetListed();

  uint64_t now_ns() const { return now_ns_; }
  // When a use next begins or ends.
  uint64_t next_change_ns() const;
  // When the last one ends.
  uint64_t end_ns() const;
  const Active& active() const { return active_; }
  // What all of them, or one, get of the device just now, in parts of kAllBusy.
  uint64_t busy() const { return away_ ? 0 : std::min(asked_, kAllBusy); }
  uint32_t busy_percent() const {
    return static_cast<uint32_t>((busy() * 100 + kAllBusy / 2) / kAllBusy);
  }
  uint64_t ShareOf(const Use& use) const { return BusyIn(use, kAllBusy); }

 private:
  struct Load {
    size_t uses = 0;
    uint64_t memory_bytes = 0;
  };
  using Loads = absl::btree_map<uint64_t, Load>;  // Each holds until the next.

  absl::StatusOr<accel::v1::Use> Insert(uint64_t id, const accel::v1::UseRequest& request);
  uint64_t BusyIn(const Use& use, uint64_t span_ns) const;
  std::pair<Loads::iterator, Loads::iterator> LoadsOf(const Use& use);
  void TakeChanges();

  uint64_t memory_bytes_ = 0;
  uint64_t now_ns_ = 0, changed_at_ns_ = 0;
  uint64_t scenario_uses_ = 0;  // They have the first ids.
  accel::state::Stated kept_;
  bool kept_changed_ = false;  // Since the last report.
  uint64_t asked_ = 0;         // The sum of the active uses' `busy`.
  bool away_ = false;
  Active active_;
  std::map<std::pair<uint64_t, uint64_t>, Use> waiting_;  // By start and id.
  std::vector<Use> ended_;                                // Since the last report.
  Loads loads_ = {{0, {}}};
};

}  // namespace accelstat
