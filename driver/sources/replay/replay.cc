#include "driver/sources/replay/replay.h"

#include "driver/ledger/saved_totals.h"
#include "driver/report/buffer_codec.h"
#include "driver/report/messages.h"
#include "proto/base/text.h"

namespace accelstat {

absl::Status Replayer::AddFile(const std::string& path) {
  return Add(path, [&](const DumpVisitor& visit, const RecordingVisitor& recording) {
    return ReadDumpFile(path, options_.form, visit, recording);
  });
}

absl::Status Replayer::AddBytes(std::string_view contents) {
  return Add("dump", [&](const DumpVisitor& visit, const RecordingVisitor& recording) {
    return ReadDump(contents, options_.form, visit, recording);
  });
}

absl::Status Replayer::Add(std::string_view name, const Read& read) {
  name_ = name;
  read_recording_ = left_out_totals_ = false;
  report_.covers = {};
  bool empty = true;
  const auto warn = [&](std::string_view message) {
    options_.warn(fmt::format("{}: {}", Printable(name), message));
  };
  absl::Status status = read(
      [&](const DumpBuffer& buffer) {
        empty = false;
        Decode(buffer);
        Count();
      },
      {.on_chunk = [this](const RecordingChunk& chunk) { return AddChunk(chunk); },
       .on_cut =
           [&](const std::string& message) {
             empty = false;
             warn(message);
           }});
  if (decoded_buffers_ > 0) Count();  // The recording was cut short or damaged in mid-report.
  if (left_out_totals_) warn("its starting totals are left out, since it is not the first input");
  if (!status.ok() || !empty || read_recording_) return status;
  return Invalid("{}: holds no usage buffer", Printable(name));
}

BufferHeader Replayer::CountBuffer(Bytes buffer) {
  const BufferHeader header = DecodeBuffer(buffer, report_.EnsureFirmware());
  Count();
  return header;
}

void Replayer::Decode(const DumpBuffer& buffer) {
  if (decoded_buffers_ == kMaxRecordedBuffersInReport) Count();
  ++decoded_buffers_;
  const BufferHeader header = DecodeBuffer(buffer.bytes, report_.EnsureFirmware());
  if (!header.ok()) options_.rejected(DescribeRejection(name_, buffer, header));
}

void Replayer::Count() {
  // The ledger takes time per uid from the buffers, so a plain dump is faster without the list.
  if (options_.counted || !report_.usage.empty()) report_.AddJoblessTime(ledger_.chip().clusters);
  ledger_.Add(report_);
  PassOn();
}

void Replayer::PassOn() {
  if (options_.counted) options_.counted(report_);
  if (report_.firmware) report_.firmware->Clear();
  report_.usage.clear();
  report_.engines.clear();
  report_.gap.reset();
  decoded_buffers_ = 0;
}

void Replayer::AddReport(const RecordingChunk& chunk) {
  if (decoded_buffers_ == 0) report_.firmware.reset();  // A GPU's report has no buffers.
  RestoreReport(chunk.report, report_);
  // The first report may cover time from before the recording, though not before 1970.
  const auto most_us = std::min(static_cast<uint64_t>(report_.covers.end_us), kMostGrowthUs);
  report_.covers.start_us -= static_cast<int64_t>(std::min(chunk.report.covers_us(), most_us));
  if (report_.gap) report_.gap->time = report_.covers;
}

absl::Status Replayer::AddStartingCounts(const RecordingChunk& chunk) {
  ledger_.Add(report_);
  ACCEL_TRY(RestoreTotals(chunk.counts, ledger_));
  if (chunk.counts.has_device()) {
    recorded_ = RestoreInfo(chunk.counts.device(), ledger_.chip());
    ledger_.set_coverage(recorded_->coverage);
  }
  report_.usage = UsageOfTotals(chunk.counts);
  if (chunk.counts.has_energy()) report_.condition.bases.energy = Basis::kEstimated;
  report_.AddJoblessTime(ledger_.chip().clusters);
  PassOn();
  report_.condition = {};
  return absl::OkStatus();
}

absl::Status Replayer::AddChunk(const RecordingChunk& chunk) {
  switch (chunk.type) {
    case ChunkType::kStart:
      return StartRecording(*chunk.info.chip);
    case ChunkType::kTotals:
      if (comes_first_) Decode({chunk.payload, chunk.offset});
      left_out_totals_ = !comes_first_;
      return absl::OkStatus();
    case ChunkType::kCounts:
      return comes_first_ ? AddStartingCounts(chunk) : absl::OkStatus();
    default:
      if (options_.timed) return options_.timed(chunk);
      report_.covers.start_us = report_.covers.end_us =
          static_cast<int64_t>((chunk.info.wall_start_ns + chunk.time_ns) / 1000);
      if (chunk.type == ChunkType::kBuffer) Decode({chunk.payload, chunk.offset});
      if (chunk.type == ChunkType::kReport) AddReport(chunk);
      if (EndsReport(chunk)) Count();
      return absl::OkStatus();
  }
}

absl::Status Replayer::StartRecording(const Chip& chip) {
  comes_first_ = !any_recording_ && ledger_.empty();
  const Chip& counted = ledger_.chip();
  if (!chip.CountsLike(counted)) {
    if (options_.chip_given) {
      return Invalid("recorded on a {}, but a {} was asked for; leave the chip out",
                     chip.NameBeside(counted), counted.NameBeside(chip));
    }
    if (!comes_first_) {
      return Invalid("recorded on a {}, but the input before it counts for a {}; replay them apart",
                     chip.NameBeside(counted), counted.NameBeside(chip));
    }
    ledger_ = Ledger(chip);
  }
  any_recording_ = read_recording_ = true;
  return absl::OkStatus();
}

std::vector<std::string> ReplayWarnings(const Ledger& ledger) {
  std::vector<std::string> warnings;
  const std::string_view chip = ledger.chip().name;
  if (ledger.unlisted_records() > 0) {
    warnings.push_back(
        fmt::format("{} records have a frequency that is not listed for {}, such as {} kHz, and "
                    "went to another "
                    "column; is --chip right?",
                    ledger.unlisted_records(), chip, ledger.unlisted_khz()));
  }
  for (auto reason = static_cast<size_t>(Rejection::kUnknownType); reason < kRejectionCount;
       ++reason) {
    if (ledger.rejected(reason) == 0) continue;
    warnings.push_back(
        fmt::format("{} records skipped: {}", ledger.rejected(reason), kRejectionNames[reason]));
    if (reason == static_cast<size_t>(Rejection::kUnknownCluster)) {
      warnings.back() +=
          fmt::format(" ({} has {}); is --chip right?", chip, ledger.chip().clusters);
    }
  }
  return warnings;
}

}  // namespace accelstat
