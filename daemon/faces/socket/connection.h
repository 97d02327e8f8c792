#pragma once

#include <deque>

#include "accel/v1/accel.pb.h"
#include "daemon/faces/socket/client_threads.h"
#include "daemon/faces/socket/passed_files.h"
#include "daemon/identity/peer.h"
#include "daemon/identity/turns.h"
#include "proto/abi/framing.h"
#include "proto/base/fd.h"

namespace accelstat {

accel::v1::Response StatusResponse(uint64_t id, const absl::Status& status);

// Reads a client's requests and writes its replies, in its uid's turns and on its uid's budget.
// Pending work on the loop keeps it alive. It takes no request while output is backed up, so a
// client that never reads costs one page of output, plus the data behind its unfinished reply.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // Carries out the requests. The connection keeps it from Start until after OnClose.
  class Handler {
   public:
    virtual ~Handler() = default;
    virtual void Handle(const accel::v1::Request& request) = 0;
    // Whether replies are still to come, which keeps a half-closed connection open.
    virtual bool expecting() const = 0;
    virtual void OnClose() = 0;
  };
  // Fills in the next page of a reply; returns whether it has more. If a later Pager goes on with
  // the reply, this one sets `more` in its last page.
  using Pager = std::function<bool(accel::v1::Response&)>;

  Connection(Loop& loop, Turns& turns, std::shared_ptr<ClientThreads> threads, Fd socket, Peer peer,
             Lease lease);

  void Start(std::shared_ptr<Handler> handler);
  void Close();

  const Peer& peer() const { return peer_; }
  Budget& budget() const { return *peer_.budget; }
  Turns& turns() const { return turns_; }
  bool backed_up() const { return !pagers_.empty() || !HasRoom(); }

  void Send(const accel::v1::Response& response);
  // Fails if other output is still waiting to be sent.
  absl::Status SendWithDescriptor(const accel::v1::Response& response, int fd);
  void SendPages(uint64_t id, Pager pager);

  // From Pause until Resume no further request is taken, which keeps pipelined requests in order.
  // Resume calls `answer` first, in the uid's next turn.
  void Pause() { paused_ = true; }
  void Resume(Turns::Work answer);

  // Handles the current request again once the budget has room for `item`.
  void RetryWhenFree(Item item, uint32_t device);
  // The file that was passed with the current request, or null.
  std::shared_ptr<DumpWriter> TakeFile();

 private:
  bool HasRoom() const;
  void PumpSoon();
  void Pump();
  void MakePage();
  bool TakeRequest();
  void Parse(std::string_view frame);
  void PayForBuffers();
  void Read();
  void Receive();
  void Write();
  void Fail(const absl::Status& why);

  Turns& turns_;
  std::shared_ptr<ClientThreads> threads_;
  Descriptor socket_;
  Peer peer_;
  Lease lease_;
  std::shared_ptr<Handler> handler_;

  FrameReader input_;
  std::optional<std::string_view> frame_;  // In `input_`: the one being handled, or to be retried.
  uint64_t received_bytes_ = 0;
  uint64_t handled_bytes_ = 0;
  PassedFiles files_;
  accel::v1::Request request_;

  std::deque<std::pair<uint64_t, Pager>> pagers_;
  std::string output_;
  std::string in_flight_;

  bool reading_ = false;
  bool pumping_ = false;
  bool pump_posted_ = false;
  bool paused_ = false;
  bool retry_ = false;
  bool input_ended_ = false;
  bool failed_ = false;
};

}  // namespace accelstat
