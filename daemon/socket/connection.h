#pragma once

#include <deque>

#include "accel/v1/accel.pb.h"
#include "daemon/loop.h"
#include "daemon/probes/client_threads.h"
#include "daemon/socket/peer.h"
#include "proto/base/fd.h"
#include "proto/framing.h"

namespace accelstat {

accel::v1::Response StatusResponse(uint64_t id, const absl::Status& status);

// A client's frames in and out. It takes no request while output is backed up, so a client that
// never reads costs one page of output and the state that its unfinished reply shares.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  class Handler {
   public:
    virtual ~Handler() = default;
    virtual void Handle(const accel::v1::Request& request) = 0;
    // Whether replies are still to come, which keeps a half-closed connection open.
    virtual bool expecting() const = 0;
    virtual void OnDescriptors(std::vector<Fd> fds) = 0;
    virtual void OnClose() = 0;
  };
  // Fills in the next page of a reply; returns whether there are more.
  using Pager = std::function<bool(accel::v1::Response&)>;

  Connection(Loop& loop, ClientThreads& threads, Fd socket, Peer peer);
  ~Connection();

  void Start(std::shared_ptr<Handler> handler);
  void Close();

  const Peer& peer() const { return peer_; }
  bool backed_up() const;

  void Send(const accel::v1::Response& response);
  // Only while nothing else waits to be sent.
  absl::Status SendWithDescriptor(const accel::v1::Response& response, int fd);
  void SendPages(uint64_t id, Pager pager);

  // Between these no further request is taken, which keeps pipelined requests in order.
  void Pause() { paused_ = true; }
  void Resume();

 private:
  void Pump();
  void PumpSoon();
  bool TakeRequest();
  void Read();
  void Receive();
  void Write();
  void Fail(const absl::Status& why);

  ClientThreads& threads_;
  Descriptor socket_;
  Peer peer_;
  std::shared_ptr<Handler> handler_;
  FrameReader input_;
  size_t input_charged_ = 0;
  accel::v1::Request request_;
  std::deque<std::pair<uint64_t, Pager>> pagers_;
  std::string output_;
  std::string in_flight_;
  bool reading_ = false;
  bool pumping_ = false;
  bool pump_posted_ = false;
  bool paused_ = false;
  bool input_ended_ = false;
  bool failed_ = false;
};

}  // namespace accelstat
