#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <functional>

#include "driver/runtime/budget.h"
#include "proto/abi/endpoint.h"
#include "proto/abi/ring.h"

namespace accelstat {

// The driver's end of one attach: sends commands and matches their answers. It never blocks.
class Mailbox {
 public:
  using OnAnswer = std::function<void(const absl::Status&, uint32_t retval)>;
  using OnNotice = std::function<void(const link::Response&)>;

  using OnEvent = std::function<void(const link::Event&)>;

  Mailbox(link::Endpoint endpoint, OnNotice on_notice, OnEvent on_event);

  link::Region& region() const { return endpoint_.region(); }
  int doorbell() const { return endpoint_.doorbell(); }

  // Returns the command's seq. Commands reach the firmware in the order sent, but for those
  // that ask for usage. The lease lasts until the answer, which is what bounds the queue.
  uint64_t Send(link::Command command, OnAnswer on_answer = nullptr, Lease lease = {});
  // There is one payload area, so this holds up later commands until the last payload is answered.
  void SendPayload(link::Code code, std::shared_ptr<const std::string> payload, Lease lease);

  // Runs the callbacks of what has arrived; they may send, and may call Break. An error means that
  // the link is over.
  absl::Status Receive();
  void Break(absl::Status why) { broken_.Update(std::move(why)); }

  // Ends every command that is still open.
  void FailAll(const absl::Status& why);

 private:
  struct Open {
    OnAnswer on_answer;
    Lease lease;
  };

  uint64_t Queue(link::Command command, std::shared_ptr<const std::string> payload, Open open);
  void Flush();

  link::Endpoint endpoint_;
  OnNotice on_notice_;
  OnEvent on_event_;
  link::RingWriter<link::Command> commands_;
  link::RingReader<link::Response> responses_;
  link::RingReader<link::Event> events_;
  std::deque<std::pair<link::Command, std::shared_ptr<const std::string>>> unsent_;
  bool payload_lent_ = false;
  absl::flat_hash_map<uint64_t, Open> open_;
  uint64_t last_seq_ = 0;
  bool receiving_ = false;
  absl::Status broken_;
};

}  // namespace accelstat
