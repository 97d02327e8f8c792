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
  while (!contexts_.empty()) CloseContext(contexts_.begin()->first);
}

void ClientWork::AnnounceTenant(size_t index, bool active) {
  const Tenant& tenant = sim_.scenario().tenants[index];
  NetworkBytes bytes;
  for (const Layer& layer : tenant.network->layers) {
    bytes.Add(layer.weight_bytes(), layer.input_elements, layer.output_elements());
  }
  port_.Tell({.type = active ? link::EventType::kTenantBegin : link::EventType::kTenantEnd,
              .code = static_cast<uint32_t>(tenant.uid),
              .subject = index,
              .values = {bytes.weights, bytes.activations, sim_.engine().now()}});
}

absl::StatusCode ClientWork::Handle(const link::Command& command) {
  switch (command.code) {
    case link::Code::kOpenContext:
      contexts_[command.address].uid = static_cast<int32_t>(command.flags);
      contexts_[command.address].tag = command.size;
      return absl::StatusCode::kOk;
    case link::Code::kCloseContext:
      CloseContext(command.address);
      return absl::StatusCode::kOk;
    case link::Code::kLoadNetwork:
      return Load(command);
    case link::Code::kDetailNetwork:
      return Detail(command);
    case link::Code::kUnloadNetwork:
      return Unload(command.address);
    case link::Code::kSetProbes:
      return SetProbes(command);
    case link::Code::kSubmit:
      return Submit(command);
    case link::Code::kCancel:
      if (!jobs_.contains(command.address)) return absl::StatusCode::kNotFound;
      sim_.scheduler().Cancel(std::shared_ptr(jobs_[command.address]));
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
  if (!contexts_.contains(header.context)) return absl::StatusCode::kNotFound;
  const auto network = std::make_shared<Network>();
  for (const LayerShape& shape : shapes) {
    network->layers.push_back({"", shape.m, shape.n, shape.k, shape.m, shape.input_bytes});
    network->layers.back().placement = shape.placement;
  }
  Unload(header.network);
  networks_[header.network] = {header.context, network, sim_.NewWeightsId()};
  contexts_[header.context].networks.insert(header.network);
  return absl::StatusCode::kOk;
}

absl::StatusCode ClientWork::Detail(const link::Command& command) {
  constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;
  const std::span<const uint8_t> payload = port_.Lent(command);
  if (payload.size() < sizeof(NetworkDetails)) return kInvalid;
  const auto whole = accelstat::Load<NetworkDetails>(payload.data());
  const auto details = CopyEntries<LayerDetails>(payload.subspan(sizeof whole));
  const auto loaded = networks_.find(whole.network);
  if (loaded == networks_.end()) return absl::StatusCode::kNotFound;
  // A copy, since jobs may be running the network as it was.
  const auto network = std::make_shared<Network>(*loaded->second.network);
  if (!CheckDetails(whole).ok() || details.size() != network->layers.size()) return kInvalid;
  network->input_bytes = whole.input_bytes;
  network->output_bytes = network->layers.back().leaving_bytes = whole.output_bytes;
  for (size_t i = 0; i < details.size(); ++i) {
    Layer& layer = network->layers[i];
    const uint64_t rows = layer.m * layer.repeats;
    if (!CheckDetails(details[i], rows, layer.k).ok()) return kInvalid;
    layer.m = layer.m_floor = rows / details[i].repeats;
    layer.repeats = details[i].repeats;
    layer.weight_sets = details[i].weight_sets;
    layer.output_depth = details[i].output_depth;
  }
  loaded->second.network = network;
  return absl::StatusCode::kOk;
}

absl::StatusCode ClientWork::Unload(uint64_t network) {
  const auto loaded = networks_.extract(network);
  if (!loaded) return absl::StatusCode::kNotFound;
  contexts_[loaded.mapped().context].networks.erase(network);
  return absl::StatusCode::kOk;
}

absl::StatusCode ClientWork::Submit(const link::Command& command) {
  const auto loaded = networks_.find(command.address);
  if (loaded == networks_.end()) return absl::StatusCode::kNotFound;
  const uint32_t priority = command.flags & ~(link::kAllClusters | link::kStep);
  if (priority >= kPriorityCount || jobs_.contains(command.seq))
    return absl::StatusCode::kInvalidArgument;
  const auto job = std::make_shared<Job>();
  Context& context = contexts_[loaded->second.context];
  job->uid = context.uid;
  job->tag = context.tag;
  job->from_client = true;
  job->network = loaded->second.network;
  job->weights_id = loaded->second.weights_id;
  job->priority = static_cast<Priority>(priority);
  job->all_clusters = (command.flags & link::kAllClusters) != 0;
  job->probes = context.probes;
  if (job->probes) job->probe_values = job->probes->blank();
  job->on_end = [this, id = loaded->second.context, seq = command.seq](const Job& ended) {
    OnEnd(id, seq, ended);
  };
  jobs_[command.seq] = job;
  context.jobs.insert(command.seq);
  if ((command.flags & link::kStep) != 0) stepping_.insert(command.seq);
  sim_.scheduler().Submit(job);
  return absl::StatusCode::kOk;
}

void ClientWork::OnEnd(uint64_t context_id, uint64_t seq, const Job& job) {
  const link::Event end{.type = link::EventType::kJobEnd,
                        .code = job.cancelled ? 1u : 0u,
                        .subject = seq,
                        .values = {job.cycles, sim_.engine().now() - job.arrived}};
  Context& context = contexts_[context_id];
  if (job.probe_values.empty()) {
    port_.Tell(end);
  } else {
    if (context.results.empty()) telling_.push_back(context_id);
    context.results.push_back({job.probe_values, 0, end});
  }
  context.jobs.erase(seq);
  jobs_.erase(seq);
  if (stepping_.erase(seq) > 0) sim_.engine().Interrupt();
}

// Sends as much of the result as fits. Returns whether all of it has been sent.
bool ClientWork::TellSome(Result& result) {
  while (result.told < result.values.size()) {
    link::Event event{
        .type = link::EventType::kProbeValues, .code = result.told, .subject = result.end.subject};
    const size_t count = std::min(result.values.size() - result.told, std::size(event.values));
    std::copy_n(result.values.begin() + result.told, count, event.values);
    if (!port_.TryTell(event)) return false;
    result.told += static_cast<uint32_t>(count);
  }
  return port_.TryTell(result.end);
}

void ClientWork::TellResults() {
  for (bool room = true; room && !telling_.empty(); telling_.pop_front()) {
    std::deque<Result>& results = contexts_[telling_.front()].results;
    room = TellSome(results.front());
    if (room) results.pop_front();
    if (!results.empty()) telling_.push_back(telling_.front());
  }
}

absl::StatusCode ClientWork::SetProbes(const link::Command& command) {
  const std::span<const uint8_t> payload = port_.Lent(command);
  if (payload.size() < sizeof(uint64_t)) return absl::StatusCode::kInvalidArgument;
  const auto context = accelstat::Load<uint64_t>(payload.data());
  if (!contexts_.contains(context)) return absl::StatusCode::kNotFound;
  const auto unit = std::make_shared<ProbeUnit>();
  if (!unit->Load(CopyEntries<probe::Action>(payload.subspan(sizeof context))))
    return absl::StatusCode::kInvalidArgument;
  contexts_[context].probes = unit;
  return absl::StatusCode::kOk;
}

void ClientWork::CloseContext(uint64_t id) {
  const auto closed = contexts_.extract(id);
  if (!closed) return;
  for (const uint64_t seq : closed.mapped().jobs) {
    const std::shared_ptr<Job> job = jobs_.extract(seq).mapped();
    job->on_end = nullptr;
    stepping_.erase(seq);
    sim_.scheduler().Cancel(job);
  }
  for (const uint64_t network : closed.mapped().networks) networks_.erase(network);
  std::erase(telling_, id);
}

}  // namespace accelstat
