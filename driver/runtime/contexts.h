#pragma once

#include "driver/report/rate_limit.h"
#include "driver/runtime/context_memory.h"
#include "driver/runtime/context_tags.h"
#include "driver/runtime/jobs.h"
#include "driver/stated/stated_uses.h"

namespace accelstat {

// The open contexts of a device. Clients' contexts outlive a restart of the firmware, which gets
// them and their networks again; only their jobs fail.
//
// Commands to the firmware are counted in the uid's budget but never refused: the caller waits
// while that count is spent.
class Contexts {
 public:
  Contexts(uint32_t device, Budgets& budgets, DeviceMemory& memory, MemoryQuota quota,
           Jobs::Settle settle)
      : device_(device), budgets_(budgets), memory_(memory, quota), jobs_(std::move(settle)) {}

  // The context stays where it is until it is closed.
  // It belongs to the process's account, but what it costs the daemon is in `payer`'s budget.
  absl::StatusOr<Context*> Open(uid_t payer, HostProcess process);
  void Close(Context& context);

  absl::StatusOr<accel::v1::Program> LoadProgram(Context& context,
                                                 const accel::v1::LoadProgramRequest& request);
  absl::StatusOr<accel::v1::Network> LoadNetwork(Context& context,
                                                 const accel::v1::LoadNetworkRequest& request);
  absl::Status SetProbes(Context& context, const accel::v1::SetProbesRequest& request,
                         Context::Probes::Sink sink);
  absl::Status Unload(Context& context, uint64_t id);
  absl::StatusOr<uint64_t> Submit(Context& context, const accel::v1::SubmitRequest& request);
  absl::Status Cancel(const Context& context, uint64_t job) {
    return jobs_.Cancel(mailbox_, context, job);
  }

  ContextMemory& memory() { return memory_; }
  Jobs& jobs() { return jobs_; }
  const std::map<uint64_t, Context>& all() const { return contexts_; }
  // Adds the processes, the holds and the jobs' time to a report.
  void Attribute(Report& report);
  // The job of each of the scenario's tenants, by its number.
  void SetTenantJobs(std::vector<std::string> jobs) { tags_.SetTenantJobs(std::move(jobs)); }
  // Each of these stated uses has its memory in DRAM, and no other has.
  void HoldMemoryOf(const StatedUses::Active& uses);

  void OnAttach(Mailbox& mailbox, bool takes_tags);
  void OnDetach(const absl::Status& why);
  void OnEvent(const link::Event& event);

 private:
  void Send(const Context& context, link::Code code, uint64_t subject);
  void SendPayload(const Context& context, link::Code code, Payload payload);
  void SendNetwork(const Context& context, const NetworkPayload& network);
  void BeginTenant(const link::Event& event);
  void EndTenant(uint64_t number, std::optional<uint64_t> at_ns);

  uint32_t device_;
  Budgets& budgets_;
  ContextMemory memory_;
  Jobs jobs_;
  ContextTags tags_;
  Mailbox* mailbox_ = nullptr;
  bool takes_tags_ = false;
  uint64_t last_context_ = 0;
  uint64_t last_loaded_ = 0;
  std::map<uint64_t, Context> contexts_;
  std::map<uint64_t, std::pair<Context*, Hold>> tenants_;
  std::vector<Hold> ended_tenants_;
  std::map<uint64_t, Context*> stated_;  // By the id of the use.
  RateLimit log_limit_;
};

}  // namespace accelstat
