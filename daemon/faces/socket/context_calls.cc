#include "daemon/faces/socket/context_calls.h"

namespace accelstat {
namespace {

void DescribeContext(const Context& context, accel::v1::ContextInfo& out) {
  out.set_id(context.owner.context);
  out.set_uid(context.owner.uid);
  out.set_pid(context.owner.pid);
  out.set_peak_memory_bytes(context.peak_memory_bytes);
}

absl::StatusOr<uid_t> OwnerOf(uid_t uid, const Peer& peer, const HostProcess& process) {
  // In a rootless container, the process's account is that of the container's user.
  if (uid == peer.uid) return static_cast<uid_t>(process.account.uid);
  ACCEL_TRY(peer.RequireAdmin("act as another uid"));
  if (static_cast<int32_t>(uid) != kOverflowUid) return uid;
  return Invalid("uid {} is the row of evicted uids; choose another", uid);
}

template <typename Value>
absl::Status KeepIn(absl::StatusOr<Value> result, Value* out) {
  ACCEL_ASSIGN(*out, std::move(result));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Context*> ContextCalls::Find(Device& device, uint64_t id) {
  const auto found = open_.find({&device, id});
  if (found != open_.end()) return found->second;
  return Error(absl::StatusCode::kNotFound,
               "this connection has no context {} on accel{}; open one first", id, device.index());
}

absl::StatusOr<accel::v1::ContextInfo> ContextCalls::Open(
    Device& device, HostProcess process, const accel::v1::OpenContextRequest& request) {
  if (closed_) return absl::CancelledError("the connection has closed");
  ACCEL_ASSIGN(const uid_t owner,
               OwnerOf(request.has_uid() ? request.uid() : peer_.uid, peer_, process));
  if (request.has_job()) {
    ACCEL_TRY(peer_.RequireAdmin("name a context's job"));
    ACCEL_TRY(CheckJobName(request.job()));
    process.account = {.job = request.job()};
  }
  process.account.uid = static_cast<int32_t>(owner);
  ACCEL_ASSIGN(Context * context,
               device.source().runtime()->contexts.Open(peer_.uid, std::move(process)));
  context->of_admin = peer_.admin;
  open_[{&device, context->owner.context}] = context;
  accel::v1::ContextInfo info;
  DescribeContext(*context, info);
  return info;
}

absl::Status ContextCalls::Call(const accel::v1::Request& request, Device& device,
                                accel::v1::Response& response) {
  ACCEL_ASSIGN(Context * context, Find(device, request.context()));
  if (request.submit().step()) {
    ACCEL_TRY(peer_.RequireAdmin("step time"));
    ACCEL_TRY(device.Require(Need::kSteps));
  }
  if (!request.has_close_context())
    return CallOn(*context, device.source().runtime()->contexts, request, response);
  DescribeContext(*context, *response.mutable_context());
  open_.erase({&device, request.context()});
  device.CloseContext(*context);
  return absl::OkStatus();
}

absl::Status ContextCalls::CallOn(Context& context, Contexts& contexts,
                                  const accel::v1::Request& request,
                                  accel::v1::Response& response) {
  using accel::v1::Request;
  response.mutable_done();
  switch (request.call_case()) {
    case Request::kAllocate:
      return KeepIn(contexts.memory().Allocate(context, request.allocate()),
                    response.mutable_buffer());
    case Request::kFree:
      return contexts.memory().Free(context, request.free().type(), request.free().address());
    case Request::kLoadProgram:
      return KeepIn(contexts.LoadProgram(context, request.load_program()),
                    response.mutable_program());
    case Request::kLoadNetwork:
      return KeepIn(contexts.LoadNetwork(context, request.load_network()),
                    response.mutable_network());
    case Request::kUnload:
      return contexts.Unload(context, request.unload().id());
    case Request::kCancelJob:
      return contexts.Cancel(context, request.cancel_job().job());
    case Request::kSubmit: {
      if (request.submit().priority() == accel::v1::SubmitRequest::REALTIME) {
        ACCEL_TRY(peer_.RequireAdmin("use the real-time class"));
      }
      // Priorities are strict, so high work would keep every other user waiting.
      if (request.submit().priority() == accel::v1::SubmitRequest::HIGH) {
        ACCEL_TRY(peer_.RequireAdmin("use the priority high"));
      }
      ACCEL_ASSIGN(const uint64_t job, contexts.Submit(context, request.submit()));
      response.mutable_job()->set_id(job);
      return absl::OkStatus();
    }
    default:
      return absl::UnimplementedError("the request has no call that this daemon knows");
  }
}

void ContextCalls::CloseAll() {
  closed_ = true;
  for (const auto& [key, context] : std::exchange(open_, {})) key.first->CloseContext(*context);
}

}  // namespace accelstat
