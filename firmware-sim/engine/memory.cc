#include "firmware-sim/engine/memory.h"

#include <algorithm>

namespace accelstat {

bool Memory::Allocate(uint64_t bits) {
  if (config_.capacity_bits && bits > *config_.capacity_bits - stats_.used_bits) return false;
  stats_.used_bits += bits;
  stats_.peak_bits = std::max(stats_.peak_bits, stats_.used_bits);
  return true;
}

SimTime Memory::Read(uint64_t words, uint64_t bits) {
  stats_.read_bits += bits;
  return (words + config_.banks - 1) / config_.banks * config_.read_time;
}

SimTime Memory::Write(uint64_t bits) {
  stats_.written_bits += bits;
  return config_.write_time;
}

SimTime Memory::Reserve(SimTime now, SimTime duration, std::optional<uint32_t> bank) {
  if (duration == 0) return now;
  SimTime& free = bank ? port_free_[*bank % config_.ports]
                       : *std::min_element(port_free_.begin(), port_free_.end());
  const SimTime begin = std::max(now, free);
  free = begin + duration;
  return begin;
}

}  // namespace accelstat
