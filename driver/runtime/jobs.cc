#include "driver/runtime/jobs.h"

#include "proto/abi/priority.h"
#include "proto/abi/probe.h"
#include "proto/base/usdt.h"

namespace accelstat {
namespace {

absl::StatusOr<Priority> PriorityOf(const accel::v1::SubmitRequest& request) {
  if (!accel::v1::SubmitRequest::Priority_IsValid(request.priority())) {
    return Invalid("there is no priority {}", static_cast<int>(request.priority()));
  }
  return ParsePriority(accel::v1::SubmitRequest::Priority_Name(request.priority()));
}

absl::Status NoSuchJob(const Context& context, uint64_t id) {
  return Error(absl::StatusCode::kNotFound, "context {} has no job {} among its last {}",
               context.owner.context, id, Jobs::kResultsKept);
}

}  // namespace

absl::StatusOr<uint64_t> Jobs::Submit(Mailbox& mailbox, Context& context,
                                      const accel::v1::SubmitRequest& request) {
  ACCEL_ASSIGN(const Priority priority, PriorityOf(request));
  const auto network = context.networks.find(request.network());
  if (network == context.networks.end()) {
    return Error(absl::StatusCode::kNotFound, "context {} has no network {}", context.owner.context,
                 request.network());
  }
  const uint64_t bytes = price::kJob + price::kProbeValue * context.probes.slots;
  ACCEL_ASSIGN(Lease lease, context.budget->Take({bytes, Item::kJob, context.device}));
  const uint64_t id = ++last_id_;
  ACCEL_PROBE(job_submit, &context, id, context.owner.uid);
  const uint32_t flags = static_cast<uint32_t>(priority) |
                         (request.all_clusters() ? link::kAllClusters : 0) |
                         (request.step() ? link::kStep : 0);
  const auto on_answer = [this, id](const absl::Status& status, uint32_t) {
    if (!status.ok()) Finish(id, At(fmt::format("job {} failed", id), status));
  };
  const uint64_t seq =
      mailbox.Send({.code = link::Code::kSubmit, .address = request.network(), .flags = flags},
                   on_answer, context.Commands());
  open_[id] = {&context, request.network(), seq, std::move(lease)};
  ids_by_seq_[seq] = id;
  ++network->second.jobs;
  context.has_submitted = true;
  open_[id].probe_values.assign(context.probes.slots, probe::kNotFired);
  return id;
}

void Jobs::Wait(const Context& context, uint64_t id, OnResult on_result) {
  if (const auto job = open_.find(id); job != open_.end() && job->second.context == &context) {
    return job->second.waiters.push_back(std::move(on_result));
  }
  for (const auto& [ended, result] : results_[&context]) {
    if (ended == id) return on_result(result);
  }
  on_result(NoSuchJob(context, id));
}

absl::Status Jobs::Cancel(Mailbox* mailbox, const Context& context, uint64_t id) {
  if (const auto job = open_.find(id); job != open_.end() && job->second.context == &context) {
    if (mailbox != nullptr && !std::exchange(job->second.cancelling, true)) {
      mailbox->Send({.code = link::Code::kCancel, .address = job->second.seq}, nullptr,
                    context.Commands());
    }
    return absl::OkStatus();
  }
  for (const auto& [ended, result] : results_[&context]) {
    if (ended == id) return absl::OkStatus();
  }
  return NoSuchJob(context, id);
}

uint64_t Jobs::OpenIn(const Context& context) const {
  uint64_t jobs = 0;
  for (const auto& [id, network] : context.networks) jobs += network.jobs;
  return jobs;
}

void Jobs::OnProbeValues(const link::Event& event) {
  const auto known = ids_by_seq_.find(event.subject);
  if (known == ids_by_seq_.end()) return;
  std::vector<uint64_t>& values = open_.at(known->second).probe_values;
  if (event.code >= values.size()) return;
  std::copy_n(event.values, std::min(std::size(event.values), values.size() - event.code),
              values.begin() + event.code);
}

void Jobs::OnEnd(const link::Event& event) {
  const auto known = ids_by_seq_.extract(event.subject);
  if (!known) return;
  const uint64_t id = known.mapped();
  Result result = Ended{event.values[0], event.values[1]};
  if (event.code != 0) result = Error(absl::StatusCode::kCancelled, "job {} was cancelled", id);
  // Report the job's end only once the totals include it.
  settle_([this, id, result](const absl::Status& status) {
    Deliver(id, status.ok() ? result : At(fmt::format("job {} failed", id), status));
  });
}

// A traced job stays open until its values are written, so its lease covers them.
void Jobs::Deliver(uint64_t id, Result result) {
  const auto job = open_.find(id);
  if (job == open_.end()) return;
  std::vector<uint64_t>& values = job->second.probe_values;
  if (const Context::Probes::Sink& sink = job->second.context->probes.sink) {
    return sink(std::move(values), [this, id, result](const absl::Status& written) {
      Finish(id, written.ok() ? result : written);
    });
  }
  if (result.ok() && !values.empty()) {
    Lease lease = job->second.context->budget->Overdraw({std::span(values).size_bytes()});
    result->probes =
        std::make_shared<ProbeValues>(ProbeValues{std::move(values), std::move(lease)});
  }
  Finish(id, result);
}

void Jobs::Finish(uint64_t id, const Result& result) {
  const auto node = open_.extract(id);
  if (!node) return;
  const Open& job = node.mapped();
  ids_by_seq_.erase(job.seq);
  --job.context->networks.at(job.network).jobs;
  ACCEL_PROBE(job_done, job.context, id, job.context->owner.uid,
              static_cast<int>(result.status().code()));
  auto& results = results_[job.context];
  if (results.size() == kResultsKept) results.pop_back();
  results.emplace_front(id, result);
  if (results.size() > kProbeResultsKept && results[kProbeResultsKept].second.ok()) {
    results[kProbeResultsKept].second->probes.reset();
  }
  for (const OnResult& waiter : job.waiters) waiter(result);
}

void Jobs::FailAll(const absl::Status& why) {
  while (!open_.empty()) {
    const uint64_t id = open_.begin()->first;
    Finish(id, At(fmt::format("job {} failed", id), why));
  }
}

void Jobs::Forget(const Context& context) {
  std::vector<uint64_t> ids;
  for (const auto& [id, job] : open_) {
    if (job.context == &context) ids.push_back(id);
  }
  for (const uint64_t id : ids) {
    Finish(id,
           Error(absl::StatusCode::kCancelled, "job {} was cancelled: its context was closed", id));
  }
  results_.erase(&context);
}

}  // namespace accelstat
