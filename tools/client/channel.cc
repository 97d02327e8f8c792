#include "tools/client/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include "proto/base/text.h"
#include "proto/base/unix_socket.h"

namespace accelstat {
namespace {

absl::Status StatusOfError(const accel::v1::Error& error) {
  const auto code = static_cast<absl::StatusCode>(error.code());
  return {code == absl::StatusCode::kOk ? absl::StatusCode::kUnknown : code, error.message()};
}

void AppendPage(accel::v1::Response& whole, const accel::v1::Response& page) {
  // Merging appends repeated fields, but would replace a text.
  if (page.has_file()) {
    whole.mutable_file()->mutable_text()->append(page.file().text());
  } else {
    whole.MergeFrom(page);
  }
  whole.set_more(page.more());
}

}  // namespace

uint64_t Client::Channel::Send(accel::v1::Request& request, int fd) {
  if (fd >= 0 || output_.empty() || !output_.back().fds.empty()) output_.emplace_back();
  if (fd >= 0) output_.back().fds = {fd};
  request.set_id(++last_id_);
  AppendFrame(request, output_.back().frames);
  return last_id_;
}

absl::StatusOr<accel::v1::Response> Client::Channel::Receive(uint64_t id, Timeout timeout,
                                                             bool whole) {
  std::optional<Clock::time_point> deadline;
  if (timeout) deadline = Clock::now() + *timeout;
  for (;;) {
    const auto found = replies_.find(id);
    if (found != replies_.end() && !(whole && found->second.front().more())) {
      accel::v1::Response response = std::move(found->second.front());
      found->second.pop_front();
      if (found->second.empty()) replies_.erase(found);
      if (response.has_error()) return StatusOfError(response.error());
      return response;
    }
    ACCEL_TRY(broken_);
    ACCEL_TRY(Exchange(deadline));
  }
}

// Sends as much as the socket takes now.
absl::Status Client::Channel::Flush() {
  while (!output_.empty()) {
    Batch& batch = output_.front();
    const ssize_t sent = SendWithFds(fd(), std::string_view(batch.frames).substr(batch.sent),
                                     batch.fds, MSG_DONTWAIT);
    if (sent >= 0) {
      batch.fds.clear();
      batch.sent += static_cast<size_t>(sent);
      if (batch.sent == batch.frames.size()) output_.pop_front();
    } else if (errno == EAGAIN) {
      break;
    } else if (errno == EPIPE || errno == ECONNRESET) {
      output_.clear();  // The daemon has hung up. Its last message, still unread, says why.
    } else {
      return broken_ = SystemError("{}: cannot send", Printable(path_));
    }
  }
  return absl::OkStatus();
}

// Sends and receives together: the daemon takes no more requests while its replies are unread.
absl::Status Client::Channel::Exchange(std::optional<Clock::time_point> deadline) {
  ACCEL_TRY(Flush());
  pollfd ready{fd(), static_cast<short>(output_.empty() ? POLLIN : POLLIN | POLLOUT), 0};
  const int64_t left_ns = deadline ? std::max<int64_t>(0, (*deadline - Clock::now()).count()) : 0;
  const timespec limit{left_ns / 1'000'000'000, left_ns % 1'000'000'000};
  if (ppoll(&ready, 1, deadline ? &limit : nullptr, nullptr) == 0) {
    return Error(absl::StatusCode::kDeadlineExceeded, "{}: the daemon did not answer in time",
                 Printable(path_));
  }
  if ((ready.revents & ~POLLOUT) == 0) return absl::OkStatus();
  const std::span<char> room = input_.Room();
  std::vector<Fd> fds;
  const ssize_t got = ReceiveWithFds(fd(), room, fds, MSG_DONTWAIT);
  if (!fds.empty()) received_fd_ = std::move(fds[0]);
  if (got > 0) {
    input_.Commit(static_cast<size_t>(got));
    broken_ = TakeFrames();
  } else if (got == 0 || errno != EAGAIN) {
    broken_ = Error(absl::StatusCode::kUnavailable, "{}: the daemon closed the connection",
                    Printable(path_));
  }
  return absl::OkStatus();
}

absl::Status Client::Channel::TakeFrames() {
  for (;;) {
    ACCEL_ASSIGN(const std::optional<std::string_view> frame, input_.Next());
    if (!frame) return absl::OkStatus();
    accel::v1::Response response;
    if (!response.ParseFromArray(frame->data(), static_cast<int>(frame->size()))) {
      return Error(absl::StatusCode::kDataLoss, "{}: not the socket of acceld", Printable(path_));
    }
    if (response.id() == 0) return StatusOfError(response.error());
    std::deque<accel::v1::Response>& replies = replies_[response.id()];
    if (!replies.empty() && replies.back().more()) {
      AppendPage(replies.back(), response);
    } else {
      replies.push_back(std::move(response));
    }
  }
}

}  // namespace accelstat
