#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <functional>

#include "proto/link/endpoint.h"
#include "proto/link/ring.h"

namespace accelstat {

// The driver's end of one attach: sends commands and matches their answers. It never blocks.
class Mailbox {
 public:
  using OnAnswer = std::function<void(const absl::Status&, uint32_t retval)>;
  using OnNotice = std::function<void(const link::Response&)>;

  Mailbox(link::Endpoint endpoint, OnNotice on_notice);

  link::Region& region() const { return endpoint_.region(); }
  int doorbell() const { return endpoint_.doorbell(); }

  void Send(link::Command command, OnAnswer on_answer);

  // Runs the callbacks of what has arrived; they may send, and may call Break. An error means that
  // the link is over.
  absl::Status Receive();
  void Break(absl::Status why) { broken_.Update(std::move(why)); }

  // Ends every command that is still open.
  void FailAll(const absl::Status& why);

 private:
  void Flush();

  link::Endpoint endpoint_;
  OnNotice on_notice_;
  link::RingWriter<link::Command> commands_;
  link::RingReader<link::Response> responses_;
  std::deque<link::Command> unsent_;
  absl::flat_hash_map<uint64_t, OnAnswer> open_;
  uint64_t last_seq_ = 0;
  bool receiving_ = false;
  absl::Status broken_;
};

}  // namespace accelstat
