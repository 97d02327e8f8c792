#pragma once

#include "proto/base/spool.h"
#include "proto/formats/recording.h"

namespace accelstat {

// Recordings end to end. All but the longest tapes are in memory, so that playing never waits for a
// disk.
class Tape {
 public:
  static constexpr size_t kMaxBytes = size_t{1} << 30;

  struct Cue {
    uint64_t time_ns;
    ChunkType type;
    bool ends_report;
    std::string payload;
    size_t end;  // Where the next cue begins.
  };

  // The times of the chunks that follow count from the present end.
  void StartRecording() { start_ns_ = length_ns(); }

  absl::Status Add(const RecordingChunk& chunk) {
    if (spool_.size() + sizeof(Header) + chunk.payload.size() > kMaxBytes ||
        chunk.time_ns > kMaxRecordedNs - start_ns_) {
      return Invalid("a timed replay may hold {} MiB and 146 years; leave out --speed and --loop",
                     kMaxBytes >> 20);
    }
    length_ns_ = start_ns_ + chunk.time_ns;
    const Header header{length_ns_, static_cast<uint16_t>(chunk.type), EndsReport(chunk),
                        static_cast<uint32_t>(chunk.payload.size())};
    ACCEL_TRY(spool_.Append(RawBytesOf(header)));
    return spool_.Append(AsText(chunk.payload));
  }

  // The first cue begins at 0.
  absl::StatusOr<Cue> At(size_t begin) const {
    ACCEL_ASSIGN(const std::string bytes, spool_.Read(begin, sizeof(Header)));
    const auto header = Load<Header>(bytes.data());
    ACCEL_ASSIGN(std::string payload, spool_.Read(begin + sizeof header, header.bytes));
    return Cue{header.time_ns, static_cast<ChunkType>(header.type), header.ends_report != 0,
               std::move(payload), begin + sizeof header + header.bytes};
  }
  size_t end() const { return spool_.size(); }
  uint64_t length_ns() const { return length_ns_; }

 private:
  struct Header {
    uint64_t time_ns;
    uint16_t type;
    uint16_t ends_report;
    uint32_t bytes;
  };

  Spool spool_;
  uint64_t length_ns_ = 0;
  uint64_t start_ns_ = 0;
};

}  // namespace accelstat
