#pragma once

#include <map>

#include "daemon/services.h"
#include "daemon/socket/context_calls.h"
#include "daemon/socket/record_stream.h"
#include "daemon/socket/watch.h"

namespace accelstat {

// Carries out one connection's requests. The connection owns it.
class Session final : public Connection::Handler, public std::enable_shared_from_this<Session> {
 public:
  static constexpr size_t kMaxWatches = 256;
  static constexpr size_t kMaxOpenCalls = 256;

  Session(const Services& services, Connection& connection)
      : services_(services), connection_(connection), contexts_(connection.peer()) {}

  void Handle(const accel::v1::Request& request) override;
  bool expecting() const override;
  void OnDescriptors(std::vector<Fd> fds) override {
    dump_ = std::make_shared<DumpWriter>(services_.client_threads, connection_.peer().uid,
                                         std::move(fds));
  }
  void OnClose() override {
    dump_.reset();
    pages_.clear();
    watches_.clear();
    recordings_.clear();
    contexts_.CloseAll();
  }

 private:
  using Request = accel::v1::Request;

  // Each either returns an error, or sees to the reply.
  absl::Status Dispatch(const Request& request);
  absl::Status ListDevices(uint64_t id);
  absl::Status Get(const Request& request, Device& device);
  absl::Status Clear(const Request& request, Device& device);
  absl::Status StartWatch(const Request& request, Device& device);
  absl::Status StopWatch(const Request& request);
  absl::Status Advance(const Request& request, Device& device);
  absl::Status Wait(const Request& request, Device& device);
  absl::Status Inject(const Request& request, Device& device);
  absl::Status QueryHistory(const Request& request);
  absl::Status StartRecording(const Request& request, Device& device);
  absl::Status StopRecording(const Request& request);
  absl::Status SetProbes(const Request& request, Device& device);
  absl::Status Map(uint64_t id, Device& device);
  absl::Status ViewMemory(const Request& request, Device& device);
  absl::Status WaitForJob(const Request& request, Device& device);

  absl::Status Done(uint64_t id);
  // Holds back later requests until the result is called, and then runs `answer`.
  std::function<void()> InOrder(std::function<void()> answer);
  void WhenFresh(Device& device, Freshness freshness, std::function<void()> answer);
  // The reply to a call that takes long; later requests overtake it.
  using Reply = std::function<void(const accel::v1::Response&)>;
  absl::StatusOr<Reply> ReplyLater();
  absl::StatusOr<Device::Done> StatusLater(uint64_t id);

  const Services& services_;
  Connection& connection_;
  std::map<uint64_t, std::shared_ptr<Watch>> watches_;
  std::map<uint64_t, std::shared_ptr<RecordStream>> recordings_;
  std::shared_ptr<DumpWriter> dump_;  // For the descriptor that came last, until a call takes it.
  std::map<uint32_t, std::shared_ptr<Publisher>> pages_;  // By device.
  ContextCalls contexts_;
  size_t open_calls_ = 0;
};

}  // namespace accelstat
