#pragma once

#include <deque>

#include "daemon/faces/socket/connection.h"
#include "driver/device/device.h"
#include "proto/formats/recording.h"

namespace accelstat {

// Sends a client a recording of one device, as RecordChunks with the id of its request.
class RecordStream : public Tap, public std::enable_shared_from_this<RecordStream> {
 public:
  // It stops without a word when it is destroyed, which is before `connection` is.
  static absl::StatusOr<std::shared_ptr<RecordStream>> Start(Loop& loop, Connection& connection,
                                                             Device& device,
                                                             const accel::v1::Request& request);
  RecordStream(Loop& loop, Connection& connection, Device& device, uint64_t id);

  // Takes a last sample, and then sends the end of the recording.
  void Finish();
  bool finished() const { return state_ == State::kSent; }

  void OnReport(const Report& report) override;
  void OnReset() override;

 private:
  enum class State : uint8_t { kRecording, kLastSample, kEnded, kFellBehind, kSent };

  bool listening() const { return state_ <= State::kLastSample; }
  uint64_t ElapsedNs() const { return ToNs(Clock::now() - started_); }
  // A call of `method` that does nothing once this has gone.
  auto IfAlive(void (RecordStream::*method)());
  bool HasRoom(size_t bytes);
  void Sample();
  void End();
  void Queue(std::string_view bytes);
  void Offer();
  void FillPage(accel::v1::Response& page);

  Connection& connection_;
  Device& device_;
  uint64_t id_;
  Clock::time_point started_ = Clock::now();
  Timer next_sample_;
  Timer deadline_;
  State state_ = State::kRecording;
  std::deque<std::string> backlog_;
  size_t backlog_bytes_ = 0;
  size_t backlog_limit_ = 0;
  Lease lease_;
  bool offered_ = false;
  RecordingWriter writer_;  // Last: it writes as it is made.
};

}  // namespace accelstat
