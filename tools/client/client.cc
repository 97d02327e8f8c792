#include "accelstat/client.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "proto/base/default_paths.h"
#include "proto/base/text.h"
#include "proto/base/unix_socket.h"
#include "tools/client/channel.h"

namespace accelstat {
namespace {

std::vector<std::string> SocketsToTry(const std::string& given) {
  if (const std::string named = NamedSocket(given); !named.empty()) return {named};
  // Check the owner: anyone could make this folder in /tmp and pose as this user's daemon.
  struct stat info {};
  if (lstat(UserFolder().c_str(), &info) != 0 || info.st_uid != geteuid()) return {kSystemSocket};
  return {UserSocket(), kSystemSocket};
}

accel::v1::Request RequestFor(uint32_t device) {
  accel::v1::Request request;
  request.set_device(device);
  return request;
}

}  // namespace

absl::StatusOr<Client> Client::Connect(const std::string& socket_path) {
  std::string tried;
  for (const std::string& path : SocketsToTry(socket_path)) {
    absl::StatusOr<Fd> socket = ConnectUnix(path, SOCK_STREAM);
    if (socket.ok()) return Client(std::make_unique<Channel>(*std::move(socket), path));
    tried += fmt::format("{}; ", Message(socket.status()));
  }
  return Error(absl::StatusCode::kUnavailable,
               "{}start acceld, or name its socket with --socket or $ACCEL_SOCKET", tried);
}

Client::Client(std::unique_ptr<Channel> channel) : channel_(std::move(channel)) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

int Client::fd() const { return channel_->fd(); }

uint64_t Client::Send(accel::v1::Request request, int fd) { return channel_->Send(request, fd); }

absl::StatusOr<accel::v1::Response> Client::Receive(uint64_t id, Timeout timeout) {
  return channel_->Receive(id, timeout);
}

absl::StatusOr<accel::v1::Response> Client::Call(accel::v1::Request request, Timeout timeout) {
  return channel_->Receive(channel_->Send(request), timeout);
}

absl::Status Client::Stream(accel::v1::Request request, const OnPage& on_page, Timeout timeout) {
  const uint64_t id = channel_->Send(request);
  for (bool more = true; more;) {
    ACCEL_ASSIGN(const accel::v1::Response page, channel_->Receive(id, timeout, false));
    ACCEL_TRY(on_page(page));
    more = page.more();
  }
  return absl::OkStatus();
}

absl::StatusOr<accel::v1::DeviceList> Client::Devices(uint32_t at_least) {
  accel::v1::Request request = RequestFor(at_least);
  request.mutable_devices();
  ACCEL_ASSIGN(accel::v1::Response response, Call(std::move(request)));
  return std::move(*response.mutable_devices());
}

absl::StatusOr<accel::v1::Snapshot> Client::Snapshot(uint32_t device) {
  accel::v1::Request request = RequestFor(device);
  request.mutable_snapshot();
  ACCEL_ASSIGN(accel::v1::Response response, Call(std::move(request)));
  return std::move(*response.mutable_snapshot());
}

absl::StatusOr<accel::v1::FileText> Client::Get(const std::string& name, uint32_t device) {
  accel::v1::Request request = RequestFor(device);
  request.mutable_get()->set_name(Printable(name));
  ACCEL_ASSIGN(accel::v1::Response response, Call(std::move(request)));
  return std::move(*response.mutable_file());
}

absl::Status Client::Clear(const std::string& name, uint32_t device) {
  accel::v1::Request request = RequestFor(device);
  request.mutable_clear()->set_name(Printable(name));
  return Call(std::move(request)).status();
}

absl::Status Client::Watch(std::chrono::milliseconds interval,
                           const std::function<bool(const accel::v1::Snapshot&)>& on_snapshot,
                           uint32_t device) {
  accel::v1::Request request = RequestFor(device);
  request.mutable_watch()->set_interval_ms(
      static_cast<uint32_t>(std::clamp<int64_t>(interval.count(), 1, UINT32_MAX)));
  const uint64_t id = Send(request);
  for (bool wanted = true; wanted;) {
    ACCEL_ASSIGN(const accel::v1::Response response, Receive(id, std::nullopt));
    wanted = on_snapshot(response.snapshot());
  }
  request.mutable_unwatch()->set_watch_id(id);
  ACCEL_TRY(Call(std::move(request)).status());
  channel_->Forget(id);
  return absl::OkStatus();
}

absl::StatusOr<accel::v1::MemoryView> Client::MemoryView(accel::v1::BufferType type,
                                                         bool with_blocks, uint32_t device) {
  accel::v1::Request request = RequestFor(device);
  request.mutable_memory_view()->set_type(type);
  request.mutable_memory_view()->set_with_blocks(with_blocks);
  ACCEL_ASSIGN(accel::v1::Response response, Call(std::move(request)));
  return std::move(*response.mutable_memory_view());
}

absl::StatusOr<accel::v1::ProcessList> Client::Processes(bool follow, uint32_t device) {
  accel::v1::Request request = RequestFor(device);
  request.mutable_processes()->set_follow(follow);
  ACCEL_ASSIGN(accel::v1::Response response, Call(std::move(request)));
  return std::move(*response.mutable_processes());
}

absl::StatusOr<std::string> Client::Backup() {
  accel::v1::Request request;
  request.mutable_backup();
  ACCEL_ASSIGN(accel::v1::Response response, Call(std::move(request), std::chrono::minutes(10)));
  return std::move(*response.mutable_file()->mutable_text());
}

absl::Status Client::Advance(std::chrono::nanoseconds time, uint32_t device) {
  if (time.count() < 0) return Invalid("time cannot go back");
  accel::v1::Request request = RequestFor(device);
  request.mutable_advance()->set_time_ns(ToNs(time));
  return Call(std::move(request), std::nullopt).status();
}

absl::Status Client::Inject(const std::string& fault, std::chrono::nanoseconds time,
                            uint32_t device) {
  accel::v1::Request request = RequestFor(device);
  request.mutable_inject()->set_fault(Printable(fault));
  request.mutable_inject()->set_time_ns(ToNs(time));
  return Call(std::move(request)).status();
}

absl::Status Client::Wait(uint32_t device, Timeout timeout) {
  accel::v1::Request request = RequestFor(device);
  request.mutable_wait();
  return Call(std::move(request), timeout).status();
}

}  // namespace accelstat
