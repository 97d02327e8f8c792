#include "firmware-sim/server/client_work.h"

#include "proto/abi/job.h"

namespace accelstat {
namespace {

template <typename Entry>
std::vector<Entry> CopyEntries(std::span<const uint8_t> bytes) {
  std::vector<Entry> entries(bytes.size() / sizeof(Entry));
  std::copy_n(bytes.data(), std::span(entries).size_bytes(),
              reinterpret_cast<uint8_t*>(entries.data()));
  return entries;
}

}  // namespace

ClientWork::ClientWork(DeviceSim& sim, Port& port) : sim_(sim), port_(port) {
  sim_.WatchTenants([this](size_t index, bool active) { AnnounceTenant(index, active); });
}

ClientWork::~ClientWork() {
  sim_.WatchTenants(nullptr);
  while (!uids_.empty()) CloseContext(uids_.begin()->first);
}

void ClientWork::AnnounceTenant(size_t index, bool active) {
  const Tenant& tenant = sim_.scenario().tenants[index];
  NetworkBytes bytes;
  for (const Layer& layer : tenant.network->layers)
    bytes.Add(layer.m, layer.n, layer.k, layer.input_elements);
  port_.Tell({.type = active ? link::EventType::kTenantBegin : link::EventType::kTenantEnd,
              .code = static_cast<uint32_t>(tenant.uid),
              .subject = index,
              .values = {bytes.weights, bytes.activations}});
}

absl::StatusCode ClientWork::Handle(const link::Command& command) {
  switch (command.code) {
    case link::Code::kOpenContext:
      uids_[command.address] = static_cast<int32_t>(command.flags);
      return absl::StatusCode::kOk;
    case link::Code::kCloseContext:
      CloseContext(command.address);
      return absl::StatusCode::kOk;
    case link::Code::kLoadNetwork:
      return Load(command);
    case link::Code::kUnloadNetwork:
      return networks_.erase(command.address) > 0 ? absl::StatusCode::kOk
                                                  : absl::StatusCode::kNotFound;
    case link::Code::kSetProbes:
      return SetProbes(command);
    case link::Code::kSubmit:
      return Submit(command);
    case link::Code::kCancel:
      if (!jobs_.contains(command.address)) return absl::StatusCode::kNotFound;
      sim_.scheduler().Cancel(std::shared_ptr(jobs_[command.address].job));
      return absl::StatusCode::kOk;
    default:
      return absl::StatusCode::kUnimplemented;
  }
}

absl::StatusCode ClientWork::Load(const link::Command& command) {
  const std::span<const uint8_t> payload = port_.Lent(command);
  if (payload.size() < sizeof(NetworkHeader) + sizeof(LayerShape))
    return absl::StatusCode::kInvalidArgument;
  const auto header = accelstat::Load<NetworkHeader>(payload.data());
  const auto shapes = CopyEntries<LayerShape>(payload.subspan(sizeof header));
  if (!CheckLayers(shapes).ok()) return absl::StatusCode::kInvalidArgument;
  if (!uids_.contains(header.context)) return absl::StatusCode::kNotFound;
  const auto network = std::make_shared<Network>();
  for (const LayerShape& shape : shapes) {
    network->layers.push_back({"", shape.m, shape.n, shape.k, shape.m, shape.input_bytes});
  }
  networks_[header.network] = {header.context, network, sim_.NewWeightsId()};
  return absl::StatusCode::kOk;
}

absl::StatusCode ClientWork::Submit(const link::Command& command) {
  const auto loaded = networks_.find(command.address);
  if (loaded == networks_.end()) return absl::StatusCode::kNotFound;
  const uint32_t priority = command.flags & ~link::kAllClusters;
  if (priority >= kPriorityCount || jobs_.contains(command.seq))
    return absl::StatusCode::kInvalidArgument;
  const auto job = std::make_shared<Job>();
  job->uid = uids_[loaded->second.context];
  job->network = loaded->second.network;
  job->weights_id = loaded->second.weights_id;
  job->priority = static_cast<Priority>(priority);
  job->all_clusters = (command.flags & link::kAllClusters) != 0;
  if (const auto traced = probes_.find(loaded->second.context); traced != probes_.end()) {
    job->probes = traced->second;
    job->probe_values = job->probes->blank();
  }
  job->on_end = [this, seq = command.seq](const Job& ended) { TellEnd(seq, ended); };
  jobs_[command.seq] = {loaded->second.context, job};
  sim_.scheduler().Submit(job);
  return absl::StatusCode::kOk;
}

void ClientWork::TellEnd(uint64_t seq, const Job& job) {
  link::Event event{.type = link::EventType::kProbeValues, .subject = seq};
  for (std::span rest(job.probe_values); !rest.empty();
       event.code += uint32_t{std::size(event.values)}) {
    const size_t count = std::min(rest.size(), std::size(event.values));
    std::copy_n(rest.begin(), count, event.values);
    port_.Tell(event);
    rest = rest.subspan(count);
  }
  port_.Tell({.type = link::EventType::kJobEnd,
              .code = job.cancelled ? 1u : 0u,
              .subject = seq,
              .values = {job.cycles, sim_.engine().now() - job.arrived}});
  jobs_.erase(seq);
}

absl::StatusCode ClientWork::SetProbes(const link::Command& command) {
  const std::span<const uint8_t> payload = port_.Lent(command);
  if (payload.size() < sizeof(uint64_t)) return absl::StatusCode::kInvalidArgument;
  const auto context = accelstat::Load<uint64_t>(payload.data());
  if (!uids_.contains(context)) return absl::StatusCode::kNotFound;
  const auto unit = std::make_shared<ProbeUnit>();
  if (!unit->Load(CopyEntries<probe::Action>(payload.subspan(sizeof context))))
    return absl::StatusCode::kInvalidArgument;
  probes_[context] = unit;
  return absl::StatusCode::kOk;
}

void ClientWork::CloseContext(uint64_t context) {
  std::erase_if(jobs_, [&](const auto& entry) {
    if (entry.second.context != context) return false;
    entry.second.job->on_end = nullptr;
    sim_.scheduler().Cancel(entry.second.job);
    return true;
  });
  std::erase_if(networks_,
                [context](const auto& entry) { return entry.second.context == context; });
  probes_.erase(context);
  uids_.erase(context);
}

}  // namespace accelstat
