#include "firmware-sim/engine/connection.h"

#include <algorithm>

namespace accelstat {

void Connection::DropFront(uint64_t writes) {
  Burst& front = bursts_.front();
  front.start += writes * (front.bits / bandwidth_);
  front.count -= writes;
  if (front.count == 0) bursts_.pop_front();
}

void Connection::Write(uint64_t bits) {
  const SimTime now = engine_.now();
  while (!bursts_.empty()) {
    const Burst& front = bursts_.front();
    if (front.start + front.count * (front.bits / bandwidth_) > now) break;
    arrived_bits_ += front.count * front.bits;
    bursts_.pop_front();
  }
  const SimTime start = std::max(now, link_free_);
  const SimTime duration = bits / bandwidth_;
  if (!bursts_.empty() && bursts_.back().bits == bits &&
      bursts_.back().start + bursts_.back().count * duration == start) {
    ++bursts_.back().count;
  } else {
    bursts_.push_back({start, bits, 1});
  }
  link_free_ = start + duration;
  stats_.written_bits += bits;
  stats_.peak_bits = std::max(stats_.peak_bits, queued_bits());
  next_write_.Raise(engine_);
}

std::optional<SimTime> Connection::Read(uint64_t bits) {
  if (bits > queued_bits()) return std::nullopt;
  stats_.read_bits += bits;
  const uint64_t at_hand = std::min(bits, arrived_bits_);
  arrived_bits_ -= at_hand;
  bits -= at_hand;
  SimTime ready = 0;
  while (bits > 0) {
    const Burst front = bursts_.front();
    if (const uint64_t whole = std::min(front.count, bits / front.bits); whole > 0) {
      ready = front.start + whole * (front.bits / bandwidth_);
      bits -= whole * front.bits;
      DropFront(whole);
    } else {
      // The rest of this write is timed from the arrival of the part that was taken.
      ready = front.start + bits / bandwidth_;
      DropFront(1);
      bursts_.push_front({ready, front.bits - bits, 1});
      bits = 0;
    }
  }
  return std::max(ready, engine_.now());
}

Signal Connection::NextWrite() {
  if (next_write_.raised()) next_write_ = Signal::Pending();
  return next_write_;
}

}  // namespace accelstat
