#include "accelstat/context.h"

#include "proto/abi/framing.h"
#include "proto/base/status.h"
#include "proto/base/text.h"

namespace accelstat {

using accel::v1::Request;
using accel::v1::Response;

absl::StatusOr<DeviceContext> DeviceContext::Open(Client& client, uint32_t device) {
  return OpenFor({}, client, device);
}

absl::StatusOr<DeviceContext> DeviceContext::OpenAs(uint32_t uid, Client& client, uint32_t device) {
  accel::v1::OpenContextRequest owner;
  owner.set_uid(uid);
  return OpenFor(owner, client, device);
}

absl::StatusOr<DeviceContext> DeviceContext::OpenFor(const accel::v1::OpenContextRequest& owner,
                                                     Client& client, uint32_t device) {
  DeviceContext context(client, device);
  Request request;
  *request.mutable_open_context() = owner;
  ACCEL_ASSIGN(const Response response, context.Call(std::move(request)));
  context.id_ = response.context().id();
  return context;
}

DeviceContext::DeviceContext(DeviceContext&& other) noexcept
    : client_(other.client_),
      device_(other.device_),
      id_(std::exchange(other.id_, 0)),
      open_waits_(std::move(other.open_waits_)) {}

DeviceContext::~DeviceContext() {
  if (id_ != 0) Close().IgnoreError();
}

uint64_t DeviceContext::Send(Request request, int fd) {
  request.set_device(device_);
  request.set_context(id_);
  return client_->Send(std::move(request), fd);
}

absl::StatusOr<Response> DeviceContext::Call(Request request, Client::Timeout timeout) {
  return client_->Receive(Send(std::move(request)), timeout);
}

absl::StatusOr<accel::v1::Buffer> DeviceContext::Allocate(accel::v1::BufferType type,
                                                          uint64_t size) {
  accel::v1::AllocateRequest how;
  how.set_type(type);
  how.set_size(size);
  return Allocate(how);
}

absl::StatusOr<accel::v1::Buffer> DeviceContext::Allocate(const accel::v1::AllocateRequest& how) {
  Request request;
  *request.mutable_allocate() = how;
  ACCEL_ASSIGN(const Response response, Call(std::move(request)));
  return response.buffer();
}

absl::Status DeviceContext::Free(const accel::v1::Buffer& buffer) {
  Request request;
  request.mutable_free()->set_type(buffer.type());
  request.mutable_free()->set_address(buffer.address());
  return Call(std::move(request)).status();
}

absl::StatusOr<accel::v1::Program> DeviceContext::LoadProgram(const std::string& name,
                                                              std::string_view elf) {
  Request request;
  request.mutable_load_program()->set_name(Printable(name));
  request.mutable_load_program()->set_elf(elf.data(), elf.size());
  // An oversized frame would make the daemon close the connection, and every context on it.
  if (request.ByteSizeLong() + 64 > kMaxFrameBytes) {
    return Invalid("{}: a program must be under 16 MiB; strip it", Printable(name));
  }
  ACCEL_ASSIGN(const Response response, Call(std::move(request)));
  return response.program();
}

absl::StatusOr<accel::v1::Network> DeviceContext::LoadNetwork(
    const accel::v1::LoadNetworkRequest& layers) {
  Request request;
  *request.mutable_load_network() = layers;
  ACCEL_ASSIGN(const Response response, Call(std::move(request)));
  return response.network();
}

absl::Status DeviceContext::Unload(uint64_t program_or_network) {
  Request request;
  request.mutable_unload()->set_id(program_or_network);
  return Call(std::move(request)).status();
}

absl::Status DeviceContext::SetProbes(const accel::v1::SetProbesRequest& probes, int dump_fd) {
  Request request;
  *request.mutable_set_probes() = probes;
  return client_->Receive(Send(std::move(request), dump_fd)).status();
}

absl::StatusOr<uint64_t> DeviceContext::Submit(uint64_t network, Priority priority,
                                               bool all_clusters) {
  accel::v1::SubmitRequest how;
  how.set_network(network);
  how.set_priority(priority);
  how.set_all_clusters(all_clusters);
  return Submit(how);
}

absl::StatusOr<uint64_t> DeviceContext::Submit(const accel::v1::SubmitRequest& how) {
  Request request;
  *request.mutable_submit() = how;
  ACCEL_ASSIGN(const Response response, Call(std::move(request)));
  return response.job().id();
}

absl::StatusOr<accel::v1::Job> DeviceContext::Wait(uint64_t job, Client::Timeout timeout) {
  Request request;
  request.mutable_wait_job()->set_job(job);
  const auto [open, is_new] = open_waits_.try_emplace(job);
  if (is_new) open->second = Send(std::move(request));
  const absl::StatusOr<Response> response = client_->Receive(open->second, timeout);
  if (!absl::IsDeadlineExceeded(response.status())) open_waits_.erase(open);
  if (!response.ok()) return response.status();
  return response->job();
}

absl::Status DeviceContext::Cancel(uint64_t job) {
  Request request;
  request.mutable_cancel_job()->set_job(job);
  return Call(std::move(request)).status();
}

absl::StatusOr<accel::v1::ContextInfo> DeviceContext::Close() {
  Request request;
  request.mutable_close_context();
  const absl::StatusOr<Response> response = Call(std::move(request));
  id_ = 0;
  if (!response.ok()) return response.status();
  return response->context();
}

}  // namespace accelstat
