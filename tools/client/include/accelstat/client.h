// A blocking client of acceld's socket. Link accelstat::client.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "accel/v1/accel.pb.h"

namespace accelstat {

// One connection, for one thread at a time. The daemon's errors keep their code and message.
class Client {
 public:
  using Timeout = std::optional<std::chrono::nanoseconds>;  // Empty: wait for ever.
  static constexpr std::chrono::seconds kDefaultTimeout{10};

  // Without a path: $ACCEL_SOCKET, or else this user's daemon, or else the system's.
  static absl::StatusOr<Client> Connect(const std::string& socket_path = "");
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  ~Client();

  // Every device; it is an error if there is none numbered `at_least`.
  absl::StatusOr<accel::v1::DeviceList> Devices(uint32_t at_least = 0);
  // Lifetime totals.
  absl::StatusOr<accel::v1::Snapshot> Snapshot(uint32_t device = 0);
  // A file's text. `name` is a usage file, or a path such as "firmware/status".
  absl::StatusOr<accel::v1::FileText> Get(const std::string& name, uint32_t device = 0);
  absl::Status Clear(const std::string& name, uint32_t device = 0);
  // Calls back with the totals now and after each interval with a change, until it returns false.
  absl::Status Watch(std::chrono::milliseconds interval,
                     const std::function<bool(const accel::v1::Snapshot&)>& on_snapshot,
                     uint32_t device = 0);
  absl::Status Advance(std::chrono::nanoseconds time, uint32_t device = 0);
  // `fault` is a name that `accelctl inject` knows; a `time` of 0 is its default.
  absl::Status Inject(const std::string& fault, std::chrono::nanoseconds time = {},
                      uint32_t device = 0);
  // Until the scenario has ended.
  absl::Status Wait(uint32_t device = 0, Timeout timeout = {});

  absl::StatusOr<accel::v1::MemoryView> MemoryView(accel::v1::BufferType type,
                                                   bool with_blocks = false, uint32_t device = 0);
  // The processes that have the device open. With `follow`, it also counts the time of this
  // process's descendants, from the first such call on.
  absl::StatusOr<accel::v1::ProcessList> Processes(bool follow = false, uint32_t device = 0);
  // The bytes of a state.db with all that the daemon has now. Admins only.
  absl::StatusOr<std::string> Backup();

  // For pipelining. Send gives the request an id and queues it; Receive sends what is queued and
  // returns the whole reply with that id, keeping any others for later.
  // A descriptor goes with it if `fd` is one; keep it open until the reply.
  uint64_t Send(accel::v1::Request request, int fd = -1);
  absl::StatusOr<accel::v1::Response> Receive(uint64_t id, Timeout timeout = kDefaultTimeout);
  absl::StatusOr<accel::v1::Response> Call(accel::v1::Request request,
                                           Timeout timeout = kDefaultTimeout);
  // The same for a reply that may be too long to hold, such as a history or a backup. The timeout
  // is for each page. After an error of `on_page`, close the connection to end the reply.
  using OnPage = std::function<absl::Status(const accel::v1::Response&)>;
  absl::Status Stream(accel::v1::Request request, const OnPage& on_page,
                      Timeout timeout = std::chrono::minutes(10));

  // The connected socket, to poll or to ask for the daemon's credentials.
  int fd() const;

 private:
  friend class MappedSnapshot;
  class Channel;
  explicit Client(std::unique_ptr<Channel> channel);

  std::unique_ptr<Channel> channel_;
};

}  // namespace accelstat
