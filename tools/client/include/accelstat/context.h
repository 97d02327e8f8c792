// Using the device: memory, programs, networks and jobs, all charged to the calling uid.
#pragma once

#include <map>
#include <string_view>

#include "accelstat/client.h"

namespace accelstat {

// An open context on a device. The client must outlive it and must not be moved. When it is
// destroyed or the connection ends, its jobs stop and its memory is freed.
class DeviceContext {
 public:
  using Priority = accel::v1::SubmitRequest::Priority;

  static absl::StatusOr<DeviceContext> Open(Client& client, uint32_t device = 0);
  // For admins: the context is that user's, who is charged for its jobs.
  static absl::StatusOr<DeviceContext> OpenAs(uint32_t uid, Client& client, uint32_t device = 0);
  // The same for a user, a job or both.
  static absl::StatusOr<DeviceContext> OpenFor(const accel::v1::OpenContextRequest& owner,
                                               Client& client, uint32_t device = 0);
  DeviceContext(DeviceContext&& other) noexcept;
  ~DeviceContext();

  uint64_t id() const { return id_; }

  absl::StatusOr<accel::v1::Buffer> Allocate(accel::v1::BufferType type, uint64_t size);
  // With a page size, shards, a direction, a policy or an address.
  absl::StatusOr<accel::v1::Buffer> Allocate(const accel::v1::AllocateRequest& how);
  absl::Status Free(const accel::v1::Buffer& buffer);

  absl::StatusOr<accel::v1::Program> LoadProgram(const std::string& name, std::string_view elf);
  // Allocates its weights and activations.
  absl::StatusOr<accel::v1::Network> LoadNetwork(const accel::v1::LoadNetworkRequest& layers);
  absl::Status Unload(uint64_t program_or_network);

  // The results go to the file `dump_fd` if `probes.dump()`. Tracer does this from a script.
  absl::Status SetProbes(const accel::v1::SetProbesRequest& probes, int dump_fd = -1);

  // Queues one inference, and returns the job's id.
  absl::StatusOr<uint64_t> Submit(uint64_t network,
                                  Priority priority = accel::v1::SubmitRequest::NORMAL,
                                  bool all_clusters = false);
  // With all that a request can say, such as `step`.
  absl::StatusOr<uint64_t> Submit(const accel::v1::SubmitRequest& how);
  // Once it returns a job, every interface's totals include that job. After a time-out it may be
  // called again.
  absl::StatusOr<accel::v1::Job> Wait(uint64_t job, Client::Timeout timeout = {});
  absl::Status Cancel(uint64_t job);

  absl::StatusOr<accel::v1::ContextInfo> Close();

  // Any request, addressed to this context.
  absl::StatusOr<accel::v1::Response> Call(accel::v1::Request request,
                                           Client::Timeout timeout = Client::kDefaultTimeout);

 private:
  DeviceContext(Client& client, uint32_t device) : client_(&client), device_(device) {}

  uint64_t Send(accel::v1::Request request, int fd = -1);

  Client* client_;
  uint32_t device_;
  uint64_t id_ = 0;
  std::map<uint64_t, uint64_t> open_waits_;  // Request ids by job, of waits that timed out.
};

}  // namespace accelstat
