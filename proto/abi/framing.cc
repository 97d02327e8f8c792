#include "proto/abi/framing.h"

#include <arpa/inet.h>
#include <google/protobuf/message_lite.h>

namespace accelstat {
namespace {

constexpr size_t kLengthBytes = 4;
constexpr size_t kSmallestRoom = 4096;

}  // namespace

void AppendFrame(const google::protobuf::MessageLite& message, std::string& out) {
  const size_t size = message.ByteSizeLong();
  const uint32_t length = htonl(static_cast<uint32_t>(size));
  out.append(reinterpret_cast<const char*>(&length), kLengthBytes);
  out.resize(out.size() + size);
  message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(&out[out.size() - size]));
}

size_t FrameReader::capacity() const { return buffer_.size(); }

std::span<char> FrameReader::Room() {
  if (begin_ > 0) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  if (end_ == 0 && buffer_.size() > 64 * kSmallestRoom) {
    buffer_.clear();
    buffer_.shrink_to_fit();
  }
  if (buffer_.size() - end_ < kSmallestRoom) buffer_.resize(end_ + end_ / 2 + 2 * kSmallestRoom);
  return std::span(buffer_).subspan(end_);
}

absl::StatusOr<std::optional<std::string_view>> FrameReader::Next() {
  if (end_ - begin_ < kLengthBytes) return std::nullopt;
  uint32_t length = 0;
  std::memcpy(&length, buffer_.data() + begin_, kLengthBytes);
  length = ntohl(length);
  if (length > kMaxFrameBytes) {
    return Error(absl::StatusCode::kOutOfRange,
                 "a frame of {} bytes is over the limit of {}; a frame starts with its length as 4 "
                 "big-endian bytes",
                 length, kMaxFrameBytes);
  }
  if (end_ - begin_ - kLengthBytes < length) return std::nullopt;
  begin_ += kLengthBytes + length;
  return std::string_view(buffer_).substr(begin_ - length, length);
}

}  // namespace accelstat
