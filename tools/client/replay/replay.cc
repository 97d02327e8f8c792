#include "accelstat/replay.h"

#include "driver/device/snapshot.h"
#include "driver/files/attributes.h"
#include "driver/sources/replay/record_text.h"
#include "driver/sources/replay/replay.h"

namespace accelstat {

struct Replay::State {
  State(const Chip& chip, bool chip_given)
      : ledger(chip),
        replayer(ledger,
                 {.chip_given = chip_given,
                  .rejected =
                      [this](const std::string& problem) {
                        if (rejected++ == 0) first_rejected = problem;
                      },
                  .warn = [this](const std::string& warning) { warnings.push_back(warning); }}) {}

  // Ends one input, and makes an error of its first rejection.
  absl::Status Finish(const absl::Status& read) {
    files = UsageAttributes(ledger);  // They depend on the chip.
    const uint64_t count = std::exchange(rejected, 0);
    if (!read.ok() || count == 0) return read;
    return absl::DataLossError(
        count == 1 ? first_rejected : fmt::format("{} (and {} more)", first_rejected, count - 1));
  }

  Ledger ledger;
  Attributes files = UsageAttributes(ledger);
  Replayer replayer;
  uint64_t rejected = 0;
  std::string first_rejected;
  std::vector<std::string> warnings;
};

absl::StatusOr<Replay> Replay::Create(std::string_view chip) {
  ACCEL_ASSIGN(const Chip* found, LoadChip(chip.empty() ? Janeiro().name : std::string(chip)));
  return Replay(std::make_unique<State>(*found, !chip.empty()));
}

Replay::Replay(std::unique_ptr<State> state) : state_(std::move(state)) {}
Replay::Replay(Replay&&) noexcept = default;
Replay& Replay::operator=(Replay&&) noexcept = default;
Replay::~Replay() = default;

absl::Status Replay::AddFile(const std::string& path) {
  return state_->Finish(state_->replayer.AddFile(path));
}

absl::Status Replay::AddDump(std::string_view contents) {
  return state_->Finish(state_->replayer.AddBytes(contents));
}

absl::Status Replay::AddBuffer(const void* data, size_t size) {
  const BufferHeader header =
      state_->replayer.CountBuffer({static_cast<const uint8_t*>(data), size});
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

accel::v1::Snapshot Replay::Snapshot() const { return WholeSnapshot(state_->ledger); }

std::vector<std::string> Replay::Warnings() const {
  std::vector<std::string> warnings = ReplayWarnings(state_->ledger);
  warnings.insert(warnings.begin(), state_->warnings.begin(), state_->warnings.end());
  return warnings;
}

}  // namespace accelstat
