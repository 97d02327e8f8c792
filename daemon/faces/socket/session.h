#pragma once

#include <map>

#include "daemon/faces/socket/context_calls.h"
#include "daemon/faces/socket/page_stream.h"
#include "daemon/faces/socket/record_stream.h"
#include "daemon/faces/socket/watch.h"
#include "daemon/services.h"

namespace accelstat {

// Carries out one connection's requests. The connection owns it.
class Session final : public Connection::Handler, public std::enable_shared_from_this<Session> {
 public:
  Session(const Services& services, Connection& connection)
      : services_(services),
        connection_(connection),
        contexts_(connection.peer()),
        open_calls_lease_(connection.budget().Overdraw({})) {}

  void Handle(const accel::v1::Request& request) override;
  bool expecting() const override;
  void OnClose() override {
    pages_.clear();
    watches_.clear();
    recordings_.clear();
    families_.clear();
    contexts_.CloseAll();
  }

 private:
  using Request = accel::v1::Request;

  // In calls.cc.
  struct Call;
  static const Call* FindCall(Request::CallCase name);
  absl::Status Dispatch(const Request& request);
  absl::Status NoSuchDevice(uint32_t index) const;

  // The handlers. Each either returns an error, or sees to the reply.
  absl::Status ListDevices(const Request& request);
  absl::Status Snapshot(const Request& request, Device& device);
  absl::Status ResetPeak(const Request& request, Device& device);
  absl::Status OpenContext(const Request& request, Device& device);
  absl::Status OnContext(const Request& request, Device& device);
  absl::Status Get(const Request& request, Device& device);
  absl::Status Clear(const Request& request, Device& device);
  absl::Status StartWatch(const Request& request, Device& device);
  absl::Status StopWatch(const Request& request, Device& device);
  absl::Status Advance(const Request& request, Device& device);
  absl::Status Wait(const Request& request, Device& device);
  absl::Status Inject(const Request& request, Device& device);
  absl::Status Use(const Request& request, Device& device);
  absl::Status StartRecording(const Request& request, Device& device);
  absl::Status StopRecording(const Request& request, Device& device);
  absl::Status SetProbes(const Request& request, Device& device);
  absl::Status Map(const Request& request, Device& device);
  absl::Status ViewMemory(const Request& request, Device& device);
  absl::Status WaitForJob(const Request& request, Device& device);
  // In account_calls.cc.
  // `start` is called once the history has the latest reports.
  using StartStream = std::function<absl::StatusOr<PageStream::MakePage>()>;
  absl::Status StreamHistory(uint64_t id, bool is_backup, StartStream start);
  absl::Status QueryHistory(const Request& request);
  absl::Status Label(const Request& request);
  absl::Status Backup(const Request& request);
  absl::Status ViewProcesses(const Request& request, Device& device);

  absl::Status Done(uint64_t id);
  absl::Status SendPages(uint64_t id, Pages pages);
  // Sends a reply, or returns the error to send.
  using Answer = std::function<absl::Status()>;
  // Holds back later requests until the result is called, and then runs `answer`.
  std::function<void()> InOrder(uint64_t id, Answer answer);
  // The same, but it also waits until the files show what the call did.
  std::function<void()> InOrderOnceShown(uint64_t id, Device& device, Answer answer);
  absl::Status WhenFresh(const Request& request, Freshness freshness, Answer answer);
  // For a call that takes long; later requests overtake it. The result is to be called once, at the
  // call's end. It gives the connection to reply on, or null if that has gone.
  using CallEnd = std::function<std::shared_ptr<Connection>()>;
  absl::StatusOr<CallEnd> OpenCall();
  // The reply waits until the files show what the call did, with totals of that freshness.
  absl::StatusOr<OnDone> StatusLater(uint64_t id, Device& device,
                                     Freshness freshness = Freshness::kAny);

  const Services& services_;
  Connection& connection_;
  std::map<uint64_t, std::shared_ptr<Watch>> watches_;
  std::map<uint64_t, std::shared_ptr<RecordStream>> recordings_;
  std::map<uint32_t, std::shared_ptr<Publisher>> pages_;  // By device.
  std::map<uint32_t, std::pair<std::shared_ptr<const ProcessTable::Family>, Lease>> families_;
  ContextCalls contexts_;
  size_t open_calls_ = 0;
  Lease open_calls_lease_;
};

}  // namespace accelstat
