#include "daemon/socket/connection.h"

#include <google/protobuf/wire_format_lite.h>
#include <sys/socket.h>

#include <boost/asio/write.hpp>

#include "proto/base/unix_socket.h"

namespace accelstat {
namespace {

constexpr size_t kOutputHighWater = 64 << 10;
constexpr size_t kMaxListBytes = 2 << 20;

// Looked at before parsing, which would turn 16 MiB of empty layers into 500.
size_t ListBytesIn(std::string_view frame) {
  if (frame.size() <= kMaxListBytes) return 0;
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(frame.data()),
                                            static_cast<int>(frame.size()));
  size_t bytes = 0;
  for (uint32_t tag = in.ReadTag(); tag != 0; tag = in.ReadTag()) {
    const int before = in.CurrentPosition();
    if (!Wire::SkipField(&in, tag)) break;
    const int field = Wire::GetTagFieldNumber(tag);
    if (field == accel::v1::Request::kLoadNetworkFieldNumber ||
        field == accel::v1::Request::kSetProbesFieldNumber) {
      bytes += static_cast<size_t>(in.CurrentPosition() - before);
    }
  }
  return bytes;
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

Connection::Connection(Loop& loop, ClientThreads& threads, Fd socket, Peer peer)
    : threads_(threads), socket_(loop, socket.Release()), peer_(std::move(peer)) {
  ++peer_.load->connections;
}

Connection::~Connection() {
  --peer_.load->connections;
  peer_.load->input_bytes -= input_charged_;
}

void Connection::Start(std::shared_ptr<Handler> handler) {
  handler_ = std::move(handler);
  Pump();
}

void Connection::Close() {
  if (!socket_.is_open()) return;
  threads_.CloseSocket(peer_.uid, Fd(socket_.release()));
  pagers_.clear();
  // The handler may be on the stack, so it is let go from the loop.
  asio::post(socket_.get_executor(), [self = shared_from_this()] {
    self->handler_->OnClose();
    self->handler_.reset();
  });
}

bool Connection::backed_up() const {
  return !pagers_.empty() || output_.size() >= kOutputHighWater;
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

void Connection::Resume() {
  paused_ = false;
  PumpSoon();
}

// From the loop, so that no request is carried out from within one of the driver's callbacks.
void Connection::PumpSoon() {
  if (pumping_ || std::exchange(pump_posted_, true)) return;
  asio::post(socket_.get_executor(), [self = shared_from_this()] {
    self->pump_posted_ = false;
    self->Pump();
  });
}

void Connection::Fail(const absl::Status& why) {
  failed_ = true;
  AppendFrame(StatusResponse(0, why), output_);
}

bool Connection::TakeRequest() {
  const auto frame = input_.Next();
  if (frame.ok() && !frame->has_value()) return false;
  if (!frame.ok()) {
    Fail(frame.status());
  } else if (ListBytesIn(**frame) > kMaxListBytes) {
    Fail(Invalid("a network or a set of probes may take {} bytes", kMaxListBytes));
  } else if (!request_.ParseFromArray((*frame)->data(), static_cast<int>((*frame)->size()))) {
    Fail(Invalid("a frame of {} bytes is not an accel.v1.Request", (*frame)->size()));
  } else {
    handler_->Handle(request_);
    // A large request must not stay in memory for as long as the connection does.
    if ((*frame)->size() > kOutputHighWater) accel::v1::Request().Swap(&request_);
  }
  return true;
}

void Connection::Pump() {
  if (!socket_.is_open() || std::exchange(pumping_, true)) return;
  bool starved = false;
  while (!starved && output_.size() < kOutputHighWater && socket_.is_open()) {
    if (!pagers_.empty()) {
      accel::v1::Response page;
      page.set_id(pagers_.front().first);
      page.set_more(pagers_.front().second(page));
      AppendFrame(page, output_);
      if (!page.more()) pagers_.pop_front();
    } else if (paused_ || failed_) {
      break;
    } else {
      starved = !TakeRequest();
    }
  }
  pumping_ = false;
  if (!socket_.is_open()) return;
  if (starved) Read();
  Write();
  const bool over = failed_ || (starved && input_ended_ && !handler_->expecting());
  if (over && in_flight_.empty()) Close();
}

void Connection::Read() {
  if (input_ended_ || std::exchange(reading_, true)) return;
  socket_.async_wait(Descriptor::wait_read, [self = shared_from_this()](IoError error) {
    self->reading_ = false;
    if (error || !self->socket_.is_open()) return self->Close();
    self->Receive();
    self->Pump();
  });
}

void Connection::Receive() {
  const std::span<char> room = input_.Room();
  peer_.load->input_bytes += input_.capacity() - std::exchange(input_charged_, input_.capacity());
  if (peer_.load->input_bytes > PeerLoad::kMaxInputBytes && input_charged_ > kOutputHighWater) {
    return Fail(Error(absl::StatusCode::kResourceExhausted,
                      "uid {} has over {} bytes of unfinished frames", peer_.uid,
                      PeerLoad::kMaxInputBytes));
  }
  std::vector<Fd> fds;
  const int fd = socket_.native_handle();
  std::span<char> into = room;
  if (!threads_.HasRoom(peer_.uid)) {
    // No thread could take a descriptor, so read only what has none.
    iovec data{room.data(), room.size()};
    msghdr peek{.msg_iov = &data, .msg_iovlen = 1};
    const ssize_t seen = recvmsg(fd, &peek, MSG_DONTWAIT | MSG_PEEK);
    if (seen < 0 && errno == EAGAIN) return;
    if ((peek.msg_flags & MSG_CTRUNC) != 0) {
      return Fail(Error(absl::StatusCode::kResourceExhausted, "uid {} has {} dumps open", peer_.uid,
                        ClientThreads::kMaxPerUid));
    }
    if (seen > 0) into = room.first(static_cast<size_t>(seen));
  }
  const ssize_t got = ReceiveWithFds(fd, into, fds, MSG_DONTWAIT);
  if (got < 0) return errno == EAGAIN ? void() : Close();
  if (!fds.empty()) handler_->OnDescriptors(std::move(fds));
  input_.Commit(static_cast<size_t>(got));
  if (got > 0) return;
  // It may only have shut its sending side, as socat does. A hang-up tells the rest.
  input_ended_ = true;
  socket_.async_wait(Descriptor::wait_error,
                     [self = shared_from_this()](IoError) { self->Close(); });
}

void Connection::Write() {
  if (!in_flight_.empty() || output_.empty()) return;
  in_flight_.swap(output_);
  asio::async_write(socket_, asio::buffer(in_flight_),
                    [self = shared_from_this()](IoError error, size_t) {
                      self->in_flight_.clear();
                      error ? self->Close() : self->Pump();
                    });
}

}  // namespace accelstat
