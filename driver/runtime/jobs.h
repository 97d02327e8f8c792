#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <functional>

#include "driver/runtime/context.h"
#include "driver/runtime/mailbox.h"

namespace accelstat {

// Tracks clients' jobs from submission, and keeps each context's latest results. Call Forget before
// destroying a context.
class Jobs {
 public:
  // A traced job's results. All waiters share one copy, which the uid pays for once.
  struct ProbeValues {
    std::vector<uint64_t> values;
    Lease lease;
  };
  struct Ended {
    uint64_t cycles = 0;
    uint64_t latency_ns = 0;
    std::shared_ptr<const ProbeValues> probes;  // Null if there were none, or they were dropped.
  };
  using Result = absl::StatusOr<Ended>;
  using OnResult = std::function<void(const Result&)>;
  // Calls back once the totals include all that the firmware has done so far.
  using Settle = std::function<void(std::function<void(const absl::Status&)>)>;

  static constexpr size_t kResultsKept = 1024;  // For each context.
  static constexpr size_t kProbeResultsKept = 16;

  explicit Jobs(Settle settle) : settle_(std::move(settle)) {}

  absl::StatusOr<uint64_t> Submit(Mailbox& mailbox, Context& context,
                                  const accel::v1::SubmitRequest& request);
  void Wait(const Context& context, uint64_t id, OnResult on_result);
  absl::Status Cancel(Mailbox* mailbox, const Context& context, uint64_t id);
  uint64_t OpenIn(const Context& context) const;

  void OnProbeValues(const link::Event& event);
  void OnEnd(const link::Event& event);
  void FailAll(const absl::Status& why);
  // Drops the context's jobs and results. Waiters are told that their jobs were cancelled.
  void Forget(const Context& context);

 private:
  struct Open {
    Context* context = nullptr;
    uint64_t network = 0;
    uint64_t seq = 0;  // Of the submit command. The firmware names the job by it.
    Lease lease;
    bool cancelling = false;
    std::vector<uint64_t> probe_values;
    std::vector<OnResult> waiters;
  };

  void Deliver(uint64_t id, Result result);
  void Finish(uint64_t id, const Result& result);

  Settle settle_;
  uint64_t last_id_ = 0;
  std::map<uint64_t, Open> open_;
  absl::flat_hash_map<uint64_t, uint64_t> ids_by_seq_;
  absl::flat_hash_map<const Context*, std::deque<std::pair<uint64_t, Result>>> results_;
};

}  // namespace accelstat
