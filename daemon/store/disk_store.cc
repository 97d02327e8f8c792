#include "daemon/store/disk_store.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr auto kSyncDelay = std::chrono::milliseconds(1500);
constexpr size_t kMinJournalBytes = 256 << 10;
constexpr size_t kEntryOverheadBytes = 64;

bool OnlyUtilization(Bytes buffer) {
  const BufferHeader header = ReadBufferHeader(buffer);
  if (!header.ok()) return false;
  for (size_t i = 0; i < header.num_records; ++i) {
    const uint8_t* at = &buffer[header.header_bytes + i * header.record_bytes];
    if (ReadRecord(at, header.record_bytes).type != RecordType::kActivity) return false;
  }
  return true;
}

}  // namespace

DiskStore::DiskStore(Loop& loop, Options options, History history, Fd lock, std::string path,
                     State saved)
    : MemoryStore(loop, std::move(options), std::move(history)),
      lock_(std::move(lock)),
      path_(std::move(path)),
      absent_(std::move(saved.devices)),
      made_(saved.last_entry),
      database_(std::make_shared<Database>(path_)),
      sync_timer_(loop),
      retry_timer_(loop),
      writer_(loop, options_.patience,
              [this] { Fail(absl::DeadlineExceededError("the disk does not answer")); }),
      // The journal still guards against a kill, so it goes on.
      syncer_(loop, options_.patience, [this] {
        slow_sync_ = Printable(path_) + ": the disk is slow to sync; a power cut would lose usage";
        spdlog::warn(slow_sync_);
      }) {}

DiskStore::~DiskStore() {
  for (const auto& [index, followed] : followed_) followed.device->set_journal(nullptr);
}

void DiskStore::Start() { Checkpoint(true); }

absl::Status DiskStore::Adopt(Device& device) {
  Position position;
  if (auto node = absent_.extract(device.index())) {
    DeviceState& saved = node.mapped();
    position = saved.position;
    if (!saved.usage.saw_buffers()) saved.usage = UsageStats(device.usage().chip());
    // Reads reset these, and reads are not stored.
    for (size_t metric = 0; metric < kMetricCount; ++metric) {
      if (kMetrics[metric].kind == MetricKind::kUtilization) saved.usage.ClearMetric(metric);
    }
    device.Restore(std::move(saved.usage), saved.incidents, position.boot_id, position.number);
  }
  followed_[device.index()] = {&device, position};
  device.set_journal(this);
  Follow(device);
  return absl::OkStatus();
}

// Even a report with nothing to count is written: its number shows that nothing was missed.
void DiskStore::Append(uint32_t device, std::shared_ptr<const Report> report,
                       std::function<void()> then) {
  const Position position{report->boot_id, report->last.number};
  Write({.device = device,
         .kind = report->follows_gap ? Entry::kReportAfterGap : Entry::kReport,
         .position = position,
         .data = PackBuffers(report->buffers)},
        !std::all_of(report->buffers.begin(), report->buffers.end(), OnlyUtilization),
        [this, device, position, then = std::move(then)] {
          followed_.at(device).position = position;
          then();
        });
}

void DiskStore::Clear(uint32_t device, const std::string& path, std::function<void()> then) {
  Write({.device = device, .kind = Entry::kClear, .data = path}, path.starts_with(kUsageFolder),
        std::move(then));
}

void DiskStore::Save(uint32_t device, const Incidents& incidents) {
  Write({.device = device, .kind = Entry::kIncidents, .data = PackIncidents(incidents)}, true,
        [] {});
}

void DiskStore::Write(Entry entry, bool needs_sync, std::function<void()> then) {
  changes_.push_back(std::move(then));
  const int64_t id = entry.id = made_ + std::ssize(changes_);
  if (mode_ != Mode::kWriting) return MakeChanges(id);
  entry.unix_s = options_.unix_seconds();
  entry.chip = &followed_.at(entry.device).device->usage().chip();
  journal_bytes_ += entry.data.size() + kEntryOverheadBytes;
  writer_.Run([database = database_, entry = std::move(entry)] { return database->Append(entry); },
              [this, id, needs_sync](const absl::Status& status) {
                if (!status.ok()) return Fail(status);
                MakeChanges(id);
                if (mode_ != Mode::kWriting) return;
                if (needs_sync) SyncSoon();
                // In proportion, so that large totals are not written over and over.
                const size_t limit = std::max(kMinJournalBytes, 2 * checkpoint_bytes_);
                if (journal_bytes_ > limit && !checkpointing_) Checkpoint(false);
              });
}

// A change may cause another, which must wait its turn.
void DiskStore::MakeChanges(int64_t up_to) {
  if (std::exchange(making_changes_, true)) return;
  while (!changes_.empty() && (made_ < up_to || mode_ != Mode::kWriting)) {
    const std::function<void()> change = std::move(changes_.front());
    changes_.pop_front();
    ++made_;
    change();
  }
  making_changes_ = false;
}

State DiskStore::CopyState() {
  State state{made_, absent_, history_.buckets()};
  for (const auto& [index, followed] : followed_) {
    const Device& device = *followed.device;
    state.devices.emplace(index,
                          DeviceState{device.usage(), device.incidents(), followed.position});
  }
  return state;
}

void DiskStore::Checkpoint(bool reconnect) {
  checkpointing_ = true;
  journal_bytes_ = 0;
  const auto bytes = std::make_shared<size_t>();
  writer_.Run(
      [database = database_, state = CopyState(), reconnect, bytes] {
        if (reconnect) ACCEL_TRY(database->Connect());
        return database->Checkpoint(state, *bytes);
      },
      [this, reconnect, bytes](const absl::Status& status) {
        checkpointing_ = false;
        if (!status.ok()) return Fail(status);
        checkpoint_bytes_ = *bytes;
        if (!reconnect || mode_ != Mode::kWriting) return;
        SyncSoon();
        if (!std::exchange(problem_, "").empty()) {
          spdlog::info("{}: saving again, with nothing lost", Printable(path_));
        }
      });
}

void DiskStore::SyncSoon() {
  if (std::exchange(sync_due_, true)) return;
  After(sync_timer_, kSyncDelay, [this] { Sync(); });
}

void DiskStore::Sync() {
  sync_due_ = false;
  if (mode_ != Mode::kWriting) return;
  if (!syncer_.idle()) return SyncSoon();
  syncer_.Run([path = path_] { return SyncState(path); },
              [this](const absl::Status& status) {
                slow_sync_.clear();
                if (!status.ok()) Fail(status);
              });
}

void DiskStore::Fail(const absl::Status& why) {
  if (mode_ == Mode::kGivenUp) return;
  if (absl::IsDataLoss(why)) return GiveUp(why);
  const bool is_news = problem_.empty();
  // Writes that were queued behind the one that failed would hide its cause.
  if (mode_ == Mode::kWriting) {
    problem_ = fmt::format("{}: {}; serving from memory until the disk takes writes again",
                           Printable(path_), Message(why));
  }
  if (is_news) spdlog::error(problem_);
  if (std::exchange(mode_, Mode::kFailing) == Mode::kWriting) RetrySoon();
  MakeChanges(made_);
}

void DiskStore::GiveUp(const absl::Status& why) {
  problem_ = fmt::format(
      "{}: {}{}; it is left as it is and nothing is saved; to start afresh, move the folder away "
      "and restart",
      Printable(path_), absl::IsDataLoss(why) ? "damaged: " : "", Message(why));
  spdlog::error(problem_);
  mode_ = Mode::kGivenUp;
  MakeChanges(made_);
}

void DiskStore::RetrySoon() {
  After(retry_timer_, options_.retry_interval, [this] {
    if (mode_ != Mode::kFailing) return;
    if (!writer_.idle()) return RetrySoon();
    mode_ = Mode::kWriting;
    Checkpoint(true);
  });
}

void DiskStore::Close(const std::vector<uint32_t>& drained) {
  const Mode mode = std::exchange(mode_, Mode::kGivenUp);
  if (mode == Mode::kGivenUp) return;
  MakeChanges(made_);
  for (const uint32_t device : drained) followed_.at(device).position = {};
  const absl::Status status = writer_.Finish([database = database_, state = CopyState()] {
    size_t bytes = 0;
    if (absl::Status first = database->Checkpoint(state, bytes); !first.ok()) {
      if (absl::IsDataLoss(first)) return first;
      ACCEL_TRY(database->Connect());
      ACCEL_TRY(database->Checkpoint(state, bytes));
    }
    database->Close();
    return absl::OkStatus();
  });
  if (status.ok()) return;
  spdlog::error("{}: {}; the latest usage is not saved", Printable(path_), Message(status));
}

}  // namespace accelstat
