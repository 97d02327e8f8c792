#include "accelstat/replay.h"

#include "driver/snapshot.h"
#include "driver/usage/replay.h"
#include "proto/dump/record_text.h"

namespace accelstat {
namespace {

// Runs `replay` with a sink for rejections, and makes an error of the first.
template <typename Run>
absl::Status FirstProblem(const Run& replay) {
  std::string first;
  ACCEL_ASSIGN(const uint64_t rejected, replay([&first](const std::string& problem) {
                 if (first.empty()) first = problem;
               }));
  if (rejected == 0) return absl::OkStatus();
  if (rejected > 1) first += fmt::format(" (and {} more)", rejected - 1);
  return absl::DataLossError(first);
}

}  // namespace

struct Replay::State {
  explicit State(const Chip& chip) : stats(chip) {}

  UsageStats stats;
  Attributes files = UsageAttributes(stats);
};

absl::StatusOr<Replay> Replay::Create(std::string_view chip) {
  ACCEL_ASSIGN(const Chip* found, FindChip(chip));
  return Replay(std::make_unique<State>(*found));
}

Replay::Replay(std::unique_ptr<State> state) : state_(std::move(state)) {}
Replay::Replay(Replay&&) noexcept = default;
Replay& Replay::operator=(Replay&&) noexcept = default;
Replay::~Replay() = default;

absl::Status Replay::AddFile(const std::string& path) {
  return FirstProblem([&](const ProblemSink& sink) {
    return ReplayFile(path, DumpForm::kDetect, state_->stats, sink);
  });
}

absl::Status Replay::AddDump(std::string_view contents) {
  return FirstProblem([&](const ProblemSink& sink) {
    return ReplayBytes(contents, DumpForm::kDetect, state_->stats, sink);
  });
}

absl::Status Replay::AddBuffer(const void* data, size_t size) {
  const BufferHeader header = state_->stats.Ingest({static_cast<const uint8_t*>(data), size});
  if (header.ok()) return absl::OkStatus();
  return absl::DataLossError("buffer rejected: " + DescribeFault(header, size));
}

absl::Status Replay::AddText(std::string_view records) {
  // A typing error must not leave half of the text counted.
  std::vector<std::vector<uint8_t>> buffers;
  ACCEL_TRY(
      EncodeText(records, [&](Bytes bytes) { buffers.emplace_back(bytes.begin(), bytes.end()); }));
  absl::Status status;
  for (const auto& buffer : buffers) status.Update(AddBuffer(buffer.data(), buffer.size()));
  return status;
}

absl::StatusOr<std::string> Replay::Read(std::string_view name) {
  ACCEL_ASSIGN(const Attribute* file, FindAttribute(state_->files, name));
  std::string text = file->show();
  if (file->after_read) file->after_read();
  return text;
}

absl::Status Replay::Clear(std::string_view name) {
  ACCEL_ASSIGN(const Attribute* file, FindAttribute(state_->files, name));
  if (!file->clear) return Invalid("{} is read-only", file->path);
  file->clear();
  return absl::OkStatus();
}

std::vector<std::pair<std::string, std::string>> Replay::Files() const {
  std::vector<std::pair<std::string, std::string>> files;
  for (const Attribute& file : state_->files) {
    files.emplace_back(file.path.substr(kUsageFolder.size()), file.show());
  }
  return files;
}

accel::v1::Snapshot Replay::Snapshot() const { return WholeSnapshot(state_->stats); }

std::vector<std::string> Replay::Warnings() const { return ReplayWarnings(state_->stats); }

}  // namespace accelstat
