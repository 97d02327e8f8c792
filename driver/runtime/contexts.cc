#include "driver/runtime/contexts.h"

#include <spdlog/spdlog.h>

#include "driver/runtime/program/program_memory.h"
#include "proto/abi/probe.h"
#include "proto/base/text.h"
#include "proto/formats/dump_json.h"

namespace accelstat {
namespace {

constexpr size_t kMaxTenants = link::kLastTenantTag;
constexpr size_t kMaxProgramNameBytes = 255;

// Firmware that does not date its tenants leaves the value at 0, which is also the time of its
// boot.
uint64_t TimeOf(const link::Event& event) { return event.values[2]; }

}  // namespace

// Without firmware there is nothing to do: the next attach sends all that it must know.
void Contexts::Send(const Context& context, link::Code code, uint64_t subject) {
  if (mailbox_ == nullptr) return;
  link::Command command{.code = code, .address = subject};
  if (code == link::Code::kOpenContext) {
    command.flags = context.owner.uid;
    command.size = takes_tags_ ? context.tag : 0;
  }
  mailbox_->Send(command, nullptr, context.Commands());
}

void Contexts::SendPayload(const Context& context, link::Code code, Payload payload) {
  if (mailbox_ == nullptr) return;
  // The queue keeps the payload even if its network is unloaded meanwhile.
  Lease lease = context.Commands(price::kPayload);
  lease.SetBytes(payload->size());
  mailbox_->SendPayload(code, std::move(payload), std::move(lease));
}

void Contexts::SendNetwork(const Context& context, const NetworkPayload& network) {
  SendPayload(context, link::Code::kLoadNetwork, network.layers);
  if (network.details) SendPayload(context, link::Code::kDetailNetwork, network.details);
}

absl::StatusOr<Context*> Contexts::Open(uid_t payer, HostProcess process) {
  const std::shared_ptr<Budget> budget = budgets_.Of(payer);
  ACCEL_ASSIGN(Lease lease, budget->Take({price::kContext, Item::kContext, device_}));
  const uint64_t id = ++last_context_;
  const Owner owner{static_cast<uid_t>(process.account.uid), process.pid, id};
  Context& context = contexts_[id] = {owner, device_, budget, std::move(lease)};
  context.tag = tags_.Open(context, std::make_shared<const HostProcess>(std::move(process)));
  Send(context, link::Code::kOpenContext, id);
  return &context;
}

void Contexts::Close(Context& context) {
  const uint64_t id = context.owner.context;
  jobs_.Forget(context);
  tags_.Close(context.tag);
  memory_.ReleaseAll(context);
  if (!context.tenant()) Send(context, link::Code::kCloseContext, id);
  contexts_.erase(id);
}

absl::StatusOr<accel::v1::Program> Contexts::LoadProgram(
    Context& context, const accel::v1::LoadProgramRequest& request) {
  if (request.name().size() > kMaxProgramNameBytes) {
    return Invalid("a program's name may have {} bytes", kMaxProgramNameBytes);
  }
  const std::string name = request.name().empty() ? "program" : Printable(request.name());
  const absl::StatusOr<ProgramMemory> size = MeasureProgram(request.elf());
  ACCEL_TRY(At(name, size.ok() ? CheckProgramFits(*size) : size.status()));
  Context::Program program;
  ACCEL_ASSIGN(program.lease, context.budget->Take({price::kProgram}));
  ACCEL_ASSIGN(program.image,
               memory_.AllocateImage(context, size->program_bytes + size->data_bytes));
  program.info.set_id(++last_loaded_);
  program.info.set_name(name);
  program.info.set_program_memory_bytes(size->program_bytes);
  program.info.set_limit_bytes(kProgramMemoryBytes);
  program.info.set_data_memory_bytes(size->data_bytes);
  return (context.programs[last_loaded_] = std::move(program)).info;
}

absl::StatusOr<accel::v1::Network> Contexts::LoadNetwork(
    Context& context, const accel::v1::LoadNetworkRequest& request) {
  Context::Network network;
  ACCEL_ASSIGN(network.payload, PackNetwork({context.owner.context, last_loaded_ + 1}, request));
  const auto layers = static_cast<uint64_t>(request.layers_size());
  ACCEL_ASSIGN(network.lease, context.budget->Take({price::kNetwork + price::kLayer * layers}));
  ACCEL_ASSIGN(network.info, memory_.AllocateNetwork(context, network.payload.bytes));
  network.info.set_id(++last_loaded_);
  SendNetwork(context, network.payload);
  return (context.networks[last_loaded_] = std::move(network)).info;
}

absl::Status Contexts::SetProbes(Context& context, const accel::v1::SetProbesRequest& request,
                                 Context::Probes::Sink sink) {
  if (context.probes.payload || context.has_submitted) {
    return absl::FailedPreconditionError("a context's probes are set once, before its first job");
  }
  std::vector<probe::Action> actions;
  uint32_t slots = 0;
  for (const accel::v1::Probe& probe : request.probes()) {
    for (const accel::v1::ProbeAction& action : probe.actions()) {
      if (!accel::v1::ProbeAction::Kind_IsValid(action.kind()))
        return Invalid("{}: unknown action", Quote(probe.name()));
      if (actions.size() == probe::kMaxActions || SlotsOf(action) > probe::kMaxSlots - slots) {
        return Invalid("probes may have {} actions and {} values in all", probe::kMaxActions,
                       probe::kMaxSlots);
      }
      actions.push_back({probe.site(), static_cast<probe::Kind>(action.kind()), action.address(),
                         action.mask(), action.value(), slots, SlotsOf(action)});
      slots += SlotsOf(action);
    }
  }
  const uint64_t bytes = price::kProbeAction * actions.size() + price::kProbeValue * slots;
  ACCEL_ASSIGN(Lease lease, context.budget->Take({bytes}));
  context.probes = {MakePayload(context.owner.context, actions), slots, std::move(sink),
                    std::move(lease)};
  SendPayload(context, link::Code::kSetProbes, context.probes.payload);
  return absl::OkStatus();
}

absl::Status Contexts::Unload(Context& context, uint64_t id) {
  if (const auto program = context.programs.extract(id)) {
    memory_.Release(context, program.mapped().image);
    return absl::OkStatus();
  }
  const auto found = context.networks.find(id);
  if (found == context.networks.end()) {
    return Error(absl::StatusCode::kNotFound, "context {} has no program or network {}",
                 context.owner.context, id);
  }
  const Context::Network& network = found->second;
  if (network.jobs > 0) {
    return Error(absl::StatusCode::kFailedPrecondition,
                 "network {} has {} jobs; wait for them or cancel them", id, network.jobs);
  }
  Send(context, link::Code::kUnloadNetwork, id);
  memory_.Release(context, network.info.weights());
  memory_.Release(context, network.info.activations());
  context.networks.erase(found);
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Contexts::Submit(Context& context,
                                          const accel::v1::SubmitRequest& request) {
  if (mailbox_ == nullptr) {
    return absl::UnavailableError("the device has no firmware to run jobs; see 'accelctl status'");
  }
  return jobs_.Submit(*mailbox_, context, request);
}

void Contexts::OnAttach(Mailbox& mailbox, bool takes_tags) {
  takes_tags_ = takes_tags;
  mailbox_ = &mailbox;
  for (const auto& [id, context] : contexts_) {
    if (context.tenant()) continue;
    Send(context, link::Code::kOpenContext, id);
    if (context.probes.payload)
      SendPayload(context, link::Code::kSetProbes, context.probes.payload);
    for (const auto& [number, network] : context.networks) SendNetwork(context, network.payload);
  }
}

void Contexts::OnDetach(const absl::Status& why) {
  mailbox_ = nullptr;
  while (!tenants_.empty()) EndTenant(tenants_.begin()->first, std::nullopt);
  ended_tenants_.clear();
  jobs_.FailAll(why);
}

void Contexts::OnEvent(const link::Event& event) {
  if (event.type == link::EventType::kProbeValues) jobs_.OnProbeValues(event);
  if (event.type == link::EventType::kJobEnd) jobs_.OnEnd(event);
  if (event.type == link::EventType::kTenantBegin) BeginTenant(event);
  if (event.type == link::EventType::kTenantEnd) EndTenant(event.subject, TimeOf(event));
}

void Contexts::BeginTenant(const link::Event& event) {
  if (tenants_.size() == kMaxTenants || tenants_.contains(event.subject)) return;
  const uint64_t id = ++last_context_;
  Context& context = contexts_[id] = {{event.code, 0, id}, device_};
  const auto network = memory_.AllocateNetwork(context, {event.values[0], event.values[1]});
  tenants_[event.subject] = {&context,
                             {{static_cast<int32_t>(event.code), tags_.TenantJob(event.subject)},
                              TimeOf(event),
                              kStillHeld,
                              context.memory_bytes}};
  if (!network.ok() && log_limit_.Allow()) {
    spdlog::warn("the scenario's tenant {} runs without memory: {}",
                 static_cast<int32_t>(event.code), Message(network.status()));
  }
}

void Contexts::EndTenant(uint64_t number, std::optional<uint64_t> at_ns) {
  const auto tenant = tenants_.extract(number);
  if (!tenant) return;
  Close(*tenant.mapped().first);
  if (ended_tenants_.size() < kMaxTenants)
    ended_tenants_.emplace_back(tenant.mapped().second).until_ns = at_ns;
}

void Contexts::HoldMemoryOf(const StatedUses::Active& uses) {
  std::erase_if(stated_, [&](const auto& entry) {
    if (!uses.contains(entry.first)) Close(*entry.second);
    return !uses.contains(entry.first);
  });
  for (const auto& [use_id, use] : uses) {
    if (use.memory_bytes == 0 || stated_.contains(use_id)) continue;
    const uint64_t id = ++last_context_;
    const int32_t uid = use.process->account.uid;
    stated_[use_id] = &(contexts_[id] = {{static_cast<uid_t>(uid), 0, id}, device_});
    const auto buffer = memory_.AllocateImage(contexts_[id], use.memory_bytes);
    if (!buffer.ok() && log_limit_.Allow())
      spdlog::warn("a use of uid {} runs without memory: {}", uid, Message(buffer.status()));
  }
}

// An event may be heard before the report of its time, so an ended tenant waits for that one.
void Contexts::Attribute(Report& report) {
  report.holds = ended_tenants_;
  for (const auto& [number, tenant] : tenants_) report.AddHold(tenant.second);
  std::erase_if(ended_tenants_, [&report](const Hold& hold) {
    return hold.until_ns <= report.condition.simulated_ns;
  });
  tags_.Attribute(report);
}

}  // namespace accelstat
