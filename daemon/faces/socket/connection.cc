#include "daemon/faces/socket/connection.h"

#include <sys/socket.h>

#include <boost/asio/write.hpp>

#include "daemon/faces/socket/request_size.h"
#include "proto/base/unix_socket.h"

namespace accelstat {
namespace {

constexpr size_t kOutputHighWater = 64 << 10;
constexpr size_t kIdleBufferBytes = 16 << 10;  // An idle connection keeps no larger buffer.
constexpr size_t kSmallFrameBytes = 256;

uint64_t WithPrefix(std::string_view frame) { return sizeof(uint32_t) + frame.size(); }

void Shrink(std::string& buffer, size_t kept) {
  if (buffer.empty() && buffer.capacity() > kept) std::string().swap(buffer);
}

}  // namespace

accel::v1::Response StatusResponse(uint64_t id, const absl::Status& status) {
  accel::v1::Response response;
  response.set_id(id);
  if (status.ok()) {
    response.mutable_done();
  } else {
    response.mutable_error()->set_code(static_cast<accel::v1::Error::Code>(status.code()));
    response.mutable_error()->set_message(std::string(Message(status)));
  }
  return response;
}

Connection::Connection(Loop& loop, Turns& turns, std::shared_ptr<ClientThreads> threads, Fd socket,
                       Peer peer, Lease lease)
    : turns_(turns),
      threads_(std::move(threads)),
      socket_(loop, socket.Release()),
      peer_(std::move(peer)),
      lease_(std::move(lease)) {}

void Connection::Start(std::shared_ptr<Handler> handler) {
  handler_ = std::move(handler);
  Read();
}

void Connection::Close() {
  if (!socket_.is_open()) return;
  threads_->CloseSocket(peer_.uid, Fd(socket_.release()));
  pagers_.clear();
  files_ = {};
  // The handler may be our caller, so it is released later, from the loop.
  turns_.Post(budget(), [self = shared_from_this()] {
    self->handler_->OnClose();
    self->handler_.reset();
  });
}

// A uid that is over its budget gets one answer or page at a time.
bool Connection::HasRoom() const {
  if (output_.empty() && in_flight_.empty()) return true;
  return output_.size() < kOutputHighWater && budget().Affords(kOutputHighWater);
}

void Connection::Send(const accel::v1::Response& response) {
  if (!socket_.is_open()) return;
  AppendFrame(response, output_);
  PumpSoon();
}

absl::Status Connection::SendWithDescriptor(const accel::v1::Response& response, int fd) {
  if (!output_.empty() || !in_flight_.empty() || !pagers_.empty()) {
    return absl::FailedPreconditionError("read the earlier replies first");
  }
  AppendFrame(response, output_);
  const ssize_t sent = SendWithFds(socket_.native_handle(), output_, {&fd, 1}, MSG_DONTWAIT);
  output_.erase(0, static_cast<size_t>(sent));
  return sent < 0 ? SystemError("cannot pass the descriptor") : absl::OkStatus();
}

void Connection::SendPages(uint64_t id, Pager pager) {
  if (!socket_.is_open()) return;
  pagers_.emplace_back(id, std::move(pager));
  PumpSoon();
}

void Connection::Resume(Turns::Work answer) {
  turns_.Post(budget(), [self = shared_from_this(), answer = std::move(answer)] {
    self->paused_ = false;
    self->pumping_ = true;
    if (answer) answer();
    self->pumping_ = false;
    self->Pump();
  });
}

void Connection::RetryWhenFree(Item item, uint32_t device) {
  paused_ = retry_ = true;
  budget().WhenFree(item, device, [self = shared_from_this()] {
    if (self->socket_.is_open()) self->Resume(nullptr);
  });
}

std::shared_ptr<DumpWriter> Connection::TakeFile() {
  return files_.Take(handled_bytes_, handled_bytes_ + WithPrefix(*frame_), input_);
}

// Posted to the loop, so that no request is handled from inside one of the driver's callbacks.
void Connection::PumpSoon() {
  if (pumping_ || std::exchange(pump_posted_, true)) return;
  turns_.Post(budget(), [self = shared_from_this()] {
    self->pump_posted_ = false;
    self->Pump();
  });
}

void Connection::Fail(const absl::Status& why) {
  failed_ = true;
  AppendFrame(StatusResponse(0, why), output_);
}

// Returns false if there is no whole frame.
bool Connection::TakeRequest() {
  if (!frame_) {
    const auto next = input_.Next();
    if (!next.ok()) {
      Fail(next.status());
      return true;
    }
    frame_ = *next;
    if (!frame_) return false;
  }
  Parse(*frame_);
  if (!failed_) handler_->Handle(request_);
  // A large request must not stay in memory for as long as the connection does.
  if (frame_->size() > kSmallFrameBytes) accel::v1::Request().Swap(&request_);
  if (!std::exchange(retry_, false)) handled_bytes_ += WithPrefix(*std::exchange(frame_, {}));
  return true;
}

void Connection::Parse(std::string_view frame) {
  if (const absl::Status size = CheckParsedSize(frame); !size.ok()) return Fail(size);
  if (!request_.ParseFromArray(frame.data(), static_cast<int>(frame.size()))) {
    return Fail(Invalid("a frame of {} bytes is not an accel.v1.Request", frame.size()));
  }
  // Calls that wait keep a copy of their request, so keep it small.
  if (frame.size() > kSmallFrameBytes) request_.DiscardUnknownFields();
}

void Connection::MakePage() {
  accel::v1::Response page;
  page.set_id(pagers_.front().first);
  const bool has_more = pagers_.front().second(page);
  if (has_more) page.set_more(true);
  AppendFrame(page, output_);
  if (!has_more) pagers_.pop_front();
}

void Connection::Pump() {
  if (!socket_.is_open() || std::exchange(pumping_, true)) return;
  bool starved = false, out_of_time = false;
  for (int steps = 0; !starved && HasRoom() && socket_.is_open(); ++steps) {
    if (pagers_.empty() && (paused_ || failed_)) break;
    out_of_time = steps > 1 && turns_.TurnIsOver();
    if (out_of_time) break;
    if (pagers_.empty()) {
      starved = !TakeRequest();
    } else {
      MakePage();
    }
  }
  pumping_ = false;
  if (!socket_.is_open()) return;
  const bool was_full = !starved && !HasRoom();
  Write();
  if (out_of_time || (was_full && in_flight_.empty())) PumpSoon();
  if (starved) Read();
  PayForBuffers();
  const bool over = failed_ || (starved && input_ended_ && !handler_->expecting());
  if (over && in_flight_.empty() && pagers_.empty()) Close();
}

void Connection::PayForBuffers() {
  if (received_bytes_ == handled_bytes_ && input_.capacity() > kIdleBufferBytes) {
    const FrameReader spent = std::exchange(input_, {});
  }
  const size_t kept = pagers_.empty() ? kIdleBufferBytes : 4 * kOutputHighWater;
  Shrink(output_, kept);
  Shrink(in_flight_, kept);
  lease_.SetBytes(price::kConnection + input_.capacity() + output_.capacity() +
                  in_flight_.capacity());
}

void Connection::Read() {
  if (input_ended_ || std::exchange(reading_, true)) return;
  socket_.async_wait(Descriptor::wait_read, [self = shared_from_this()](IoError error) {
    if (error) return self->Close();
    self->turns_.Run(self->budget(), [self] {
      self->reading_ = false;
      if (self->socket_.is_open()) self->Receive();
      self->Pump();
    });
  });
}

void Connection::Receive() {
  const size_t before = input_.capacity();
  const std::span<char> room = input_.Room();
  if (input_.capacity() > std::max(before, kOutputHighWater)) {
    if (const absl::Status status = budget().Check({input_.capacity() - before}); !status.ok()) {
      const FrameReader dropped = std::exchange(input_, {});
      return Fail(status);
    }
  }
  std::vector<Fd> fds;
  const int fd = socket_.native_handle();
  std::span<char> into = room;
  if (!threads_->HasRoom(peer_.uid)) {
    // The uid has no thread left to take a descriptor, so peek, and read only bytes without one.
    iovec data{room.data(), room.size()};
    msghdr peek{.msg_iov = &data, .msg_iovlen = 1};
    const ssize_t seen = recvmsg(fd, &peek, MSG_DONTWAIT | MSG_PEEK);
    if (seen < 0 && errno == EAGAIN) return;
    if ((peek.msg_flags & MSG_CTRUNC) != 0) {
      return Fail(Error(absl::StatusCode::kResourceExhausted, "uid {} has {} dumps open", peer_.uid,
                        limit::kThreads));
    }
    if (seen > 0) into = room.first(static_cast<size_t>(seen));
  }
  const ssize_t got = ReceiveWithFds(fd, into, fds, MSG_DONTWAIT);
  if (got < 0 && errno == EAGAIN) return;
  if (got < 0) return Close();
  input_.Commit(static_cast<size_t>(got));
  received_bytes_ += static_cast<size_t>(got);
  if (const size_t count = fds.size(); count > 0) {
    auto writer = std::make_shared<DumpWriter>(threads_, peer_.uid, std::move(fds));
    files_.Add({std::move(writer), received_bytes_, count}, handled_bytes_);
  }
  if (got > 0) return;
  // The client may have shut only its sending side, as socat does, so wait for a full hang-up.
  input_ended_ = true;
  socket_.async_wait(Descriptor::wait_error,
                     [self = shared_from_this()](IoError) { self->Close(); });
}

void Connection::Write() {
  if (!in_flight_.empty() || output_.empty()) return;
  // Most answers fit in the socket, and then need no second pass of the loop.
  const ssize_t sent =
      send(socket_.native_handle(), output_.data(), output_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent > 0) output_.erase(0, static_cast<size_t>(sent));
  if (output_.empty()) return;
  in_flight_.swap(output_);
  asio::async_write(socket_, asio::buffer(in_flight_),
                    [self = shared_from_this()](IoError error, size_t) {
                      self->in_flight_.clear();
                      if (error) return self->Close();
                      self->turns_.Run(self->budget(), [self] { self->Pump(); });
                    });
}

}  // namespace accelstat
