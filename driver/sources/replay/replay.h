// Feeds dumps and recordings to a ledger, by the same decoder as live firmware.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "driver/ledger/ledger.h"
#include "driver/sources/replay/dump_reader.h"
#include "driver/sources/source.h"

namespace accelstat {

// Called with a message that names the file, the place and the cause.
using ProblemSink = std::function<void(const std::string&)>;

// Adds inputs to `ledger`, one after another. A recording that comes first also gives its chip and
// its starting totals; a later one gives only its buffers, since its totals would repeat the past.
class Replayer {
 public:
  struct Options {
    DumpForm form = DumpForm::kDetect;
    bool chip_given = false;  // Then a recording of another chip is an error.
    ProblemSink rejected;
    ProblemSink warn;
    // If set, it gets all that follows a recording's starting totals, and `ledger` does not.
    std::function<absl::Status(const RecordingChunk&)> timed;
    // If set, it gets each report that `ledger` got. A dump and starting totals have no date, and
    // cover the first moment of 1970. Simulated time counts from there.
    std::function<void(const Report&)> counted;
  };

  Replayer(Ledger& ledger, Options options) : ledger_(ledger), options_(std::move(options)) {}

  // What was read before an error counts.
  absl::Status AddFile(const std::string& path);
  absl::Status AddBytes(std::string_view contents);

  // Counts exactly one buffer, and returns its header.
  BufferHeader CountBuffer(Bytes buffer);

  // Whether the last input was a recording whose start could be read.
  bool read_recording() const { return read_recording_; }
  // What a recording that came first says of its device, if it does.
  const std::optional<DeviceInfo>& recorded() const { return recorded_; }
  // As of the last report counted.
  const Condition& condition() const { return report_.condition; }

 private:
  using Read = std::function<absl::Status(const DumpVisitor&, const RecordingVisitor&)>;

  absl::Status Add(std::string_view name, const Read& read);
  void Decode(const DumpBuffer& buffer);
  void Count();
  void PassOn();
  absl::Status AddStartingCounts(const RecordingChunk& chunk);
  void AddReport(const RecordingChunk& chunk);
  absl::Status AddChunk(const RecordingChunk& chunk);
  absl::Status StartRecording(const Chip& chip);

  Ledger& ledger_;
  Options options_;
  Report report_;  // Decoded, and not yet counted.
  size_t decoded_buffers_ = 0;
  std::optional<DeviceInfo> recorded_;
  std::string_view name_;
  bool read_recording_ = false;
  bool any_recording_ = false;
  bool comes_first_ = false;
  bool left_out_totals_ = false;
};

// Signs that the buffers came from another chip, and records that were skipped.
std::vector<std::string> ReplayWarnings(const Ledger& ledger);

}  // namespace accelstat
