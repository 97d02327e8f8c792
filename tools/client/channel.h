#pragma once

#include <deque>
#include <map>

#include "accelstat/client.h"
#include "proto/abi/framing.h"
#include "proto/base/fd.h"
#include "proto/base/time.h"

namespace accelstat {

// Sends a Client's requests, joins paged replies, and keeps each until its id is asked for.
class Client::Channel {
 public:
  Channel(Fd socket, std::string path) : socket_(std::move(socket)), path_(std::move(path)) {}

  int fd() const { return socket_.get(); }
  uint64_t Send(accel::v1::Request& request, int fd = -1);
  // Unless `whole`, it returns as soon as there is a page, with `more` set if others follow.
  absl::StatusOr<accel::v1::Response> Receive(uint64_t id, Timeout timeout, bool whole = true);
  // The last descriptor received, if any.
  Fd TakeDescriptor() { return std::move(received_fd_); }
  void Forget(uint64_t id) { replies_.erase(id); }

 private:
  // The bytes for one sendmsg. A frame with a descriptor is alone in its batch, so the descriptor
  // is sent with that frame's first byte, and the daemon can tell which request it belongs to.
  struct Batch {
    std::string frames;
    size_t sent = 0;
    std::vector<int> fds;  // At most one, until it is sent.
  };

  absl::Status Flush();
  absl::Status Exchange(std::optional<Clock::time_point> deadline);
  absl::Status TakeFrames();

  Fd socket_;
  std::string path_;
  uint64_t last_id_ = 0;
  std::deque<Batch> output_;
  Fd received_fd_;
  FrameReader input_;
  std::map<uint64_t, std::deque<accel::v1::Response>> replies_;
  absl::Status broken_;
};

}  // namespace accelstat
