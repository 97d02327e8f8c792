#pragma once

#include <deque>
#include <vector>

#include "proto/dump/recording.h"

namespace accelstat {

// Recordings end to end, in memory, so that playing them never waits for a disk.
class Tape {
 public:
  static constexpr size_t kMaxBytes = size_t{1} << 30;

  struct Cue {
    uint64_t time_ns;
    ChunkType type;
    std::vector<uint8_t> buffer;
  };

  // The times of the chunks that follow count from the present end.
  void StartRecording() { start_ns_ = length_ns(); }

  absl::Status Add(const RecordingChunk& chunk) {
    bytes_ += sizeof(Cue) + chunk.payload.size();
    if (bytes_ > kMaxBytes || chunk.time_ns > kMaxRecordedNs - start_ns_) {
      return Invalid("a timed replay may hold {} MiB and 146 years; leave out --speed and --loop",
                     kMaxBytes >> 20);
    }
    cues_.push_back(
        {start_ns_ + chunk.time_ns, chunk.type, {chunk.payload.begin(), chunk.payload.end()}});
    return absl::OkStatus();
  }

  const std::deque<Cue>& cues() const { return cues_; }
  uint64_t length_ns() const { return cues_.empty() ? 0 : cues_.back().time_ns; }

 private:
  std::deque<Cue> cues_;
  size_t bytes_ = 0;
  uint64_t start_ns_ = 0;
};

}  // namespace accelstat
