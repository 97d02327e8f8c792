#include "daemon/store/live/disk_store.h"

#include <absl/time/time.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <filesystem>

#include "daemon/store/recovery.h"
#include "driver/report/messages.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr auto kSyncDelay = std::chrono::milliseconds(1500);
constexpr size_t kEntryOverheadBytes = 64;
constexpr size_t kRecoveriesKept = 16;

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> DiskStore::Open(Loop& loop, const std::string& folder,
                                                       Options options) {
  const std::string path = std::filesystem::path(folder) / "state.db";
  ACCEL_ASSIGN(FolderLock lock, LockStateFolder(folder, path));
  absl::Status status = lock.status;
  if (status.ok()) FinishRewrite(path);
  absl::StatusOr<FoundState> read = ReadOrSalvageState(path, options.limits);
  status.Update(read.status());
  FoundState found = std::move(read).value_or(FoundState());
  History history(options.limits.history_rows, found.state.history);
  auto store = std::make_unique<DiskStore>(loop, std::move(options), std::move(history),
                                           std::move(lock), path, std::move(found.state));
  if (!status.ok()) {
    store->GiveUp(status);
    return store;
  }
  if (!found.damage.empty()) store->Recover(found.damage);
  store->Checkpoint(true);
  return store;
}

DiskStore::DiskStore(Loop& loop, Options options, History history, FolderLock lock,
                     std::string path, State saved)
    : Store(loop, std::move(options), std::move(history),
            {.devices = std::move(saved.devices), .recoveries = std::move(saved.recoveries)}),
      lock_(std::move(lock)),
      path_(std::move(path)),
      made_(saved.last_entry),
      saved_(saved.last_entry),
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
  for (const auto& followed : followed_) followed->device.set_journal(nullptr);
}

void DiskStore::Adopt(Device& device) {
  Store::Adopt(device);
  const uint32_t slot = slots_.back();
  const Chip& chip = device.ledger().chip();
  auto node = absent_.extract(slot);
  // It has history but no totals if those were lost to damage.
  DeviceState saved =
      node ? std::move(node.mapped())
           : DeviceState::Of(LedgerOfHistory(history_.buckets(), slot, chip), options_.limits);
  if (!node && recovered_) saved.incidents.gaps = 1;
  if (saved.ledger.empty()) saved.ledger = Ledger(chip);
  // A real device may have another driver by now.
  if (chip.real && chip.clusters == saved.ledger.chip().clusters) saved.ledger.set_chip(chip);
  // Reads reset these, and reads are not stored.
  for (size_t metric = 0; metric < kMetricCount; ++metric) {
    if (kMetrics[metric].kind == MetricKind::kUtilization) saved.ledger.ClearMetric(metric);
  }
  device.Restore(std::move(saved.ledger), saved.incidents, saved.position);
  device.set_journal(this);
  Followed& followed = *followed_.back();
  followed.position = saved.position;
  followed.series = std::make_unique<UidSeries>(std::move(saved.series));
  followed.job_series = std::move(saved.job_series);
  // Only a checkpoint says what a device is, where it stands, and what its limit of series is.
  wants_checkpoint_ |= !saved.about.served() || saved.about.index() != device.index();
}

// Of a run of reports that change nothing, only the first is written, without its buffers. That
// tells the next daemon that the numbers which it finds missing are no gap.
void DiskStore::Append(uint32_t device, const Report& report, std::function<void()> then) {
  Followed& followed = *followed_[device];
  const Effect effect = EffectOf(report, followed.device.ledger());
  const bool idle = effect == Effect::kNone && followed.unmade_changes == 0 &&
                    report.position.boot_id == followed.position.boot_id;
  const Position position{report.position.boot_id, report.position.number, idle};
  const int64_t date = DateOf(report.condition);
  const auto change = [&followed, position, date, then = std::move(then)] {
    followed.date = date;
    followed.position = position;
    followed.has_reported = true;
    then();
  };
  if (idle && followed.position.idle) return change();
  Write(device,
        {.unix_s = date,
         .kind = report.follows_gap ? Entry::kReportAfterGap : Entry::kReport,
         .position = position,
         .data = idle ? "" : SaveReport(report, SavedFor::kState).SerializeAsString()},
        effect, change);
}

void DiskStore::Clear(uint32_t device, const std::string& path, std::function<void()> then) {
  Write(device, {.kind = Entry::kClear, .data = path},
        path.starts_with(kUsageFolder) ? Effect::kDetail : Effect::kNone, std::move(then));
}

void DiskStore::Save(uint32_t device, const Incidents& incidents) {
  Write(device, {.kind = Entry::kIncidents, .data = PackIncidents(incidents)}, Effect::kDetail,
        [] {});
}

void DiskStore::Write(uint32_t device, Entry entry, Effect effect, std::function<void()> then) {
  Followed& followed = *followed_[device];
  ++followed.unmade_changes;
  changes_.emplace_back([&followed, then = std::move(then)] {
    --followed.unmade_changes;
    then();
  });
  const int64_t id = entry.id = made_ + std::ssize(changes_);
  if (effect == Effect::kUsage) last_usage_ = id;
  if (mode_ != Mode::kWriting) return MakeChanges(id);
  entry.slot = slots_[device];
  entry.chip = &followed.device.ledger().chip();
  journal_bytes_ += entry.data.size() + kEntryOverheadBytes;
  writer_.Run([database = database_, entry = std::move(entry)] { return database->Append(entry); },
              [this, id, effect](const absl::Status& status) {
                if (!status.ok()) return Fail(status);
                saved_ = id;
                MakeChanges(id);
                if (mode_ != Mode::kWriting) return;
                if (effect != Effect::kNone) SyncSoon();
                const bool due = wants_checkpoint_ || journal_bytes_ > journal_limit_;
                if (due && !checkpointing_) Checkpoint(false);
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

State DiskStore::CopyCheckpoint() {
  State state = CopyState();
  state.last_entry = made_;
  return state;
}

void DiskStore::Checkpoint(bool reconnect) {
  checkpointing_ = true;
  wants_checkpoint_ = false;
  journal_bytes_ = 0;
  const auto limit = std::make_shared<size_t>();
  writer_.Run(
      [database = database_, state = CopyCheckpoint(), reconnect, limit] {
        ACCEL_TRY(reconnect ? database->Connect(state) : database->Checkpoint(state));
        *limit = database->journal_limit();
        return absl::OkStatus();
      },
      [this, reconnect, limit, up_to = made_](const absl::Status& status) {
        checkpointing_ = false;
        if (!status.ok()) return Fail(status);
        journal_limit_ = *limit;
        saved_ = std::max(saved_, up_to);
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
  // Memory has everything, so damaged files are simply replaced. If that does not help, stop.
  if (absl::IsDataLoss(why) && mode_ == Mode::kWriting) {
    if (std::exchange(damaged_in_use_, true)) return GiveUp(why);
    spdlog::error("{}: damaged; it goes to {}, and is written anew", Printable(path_), SetAside());
  }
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

std::string DiskStore::SetAside() {
  const absl::Time now = absl::FromUnixSeconds(options_.unix_seconds());
  std::string folder = absl::FormatTime("damaged-%Y%m%dT%H%M%SZ", now, absl::UTCTimeZone());
  folder += fmt::format("-{}{}", getpid(), damaged_in_use_ ? "-in-use" : "");
  writer_.Run(
      [database = database_, folder] {
        database->SetAsideIn(folder);
        return absl::OkStatus();
      },
      [](const absl::Status&) {});
  return folder;
}

void DiskStore::Recover(const std::string& damage) {
  recovered_ = true;
  if (recoveries_.size() >= kRecoveriesKept) recoveries_.erase(recoveries_.begin());
  accel::v1::Recovery& recovery = recoveries_.emplace_back();
  recovery.set_unix_s(DateOf({}));
  recovery.set_damage(damage);
  recovery.set_folder(SetAside());
  spdlog::error(
      "{}: damaged: {}; going on with what could be read, so earlier usage may be missing. The "
      "damaged files are kept in {}",
      Printable(path_), damage, recovery.folder());
}

void DiskStore::RetrySoon() {
  After(retry_timer_, options_.retry_interval, [this] {
    if (mode_ != Mode::kFailing) return;
    if (!writer_.idle()) return RetrySoon();
    mode_ = Mode::kWriting;
    Checkpoint(true);
  });
}

absl::Status DiskStore::Close(const std::vector<uint32_t>& drained) {
  const bool given_up = std::exchange(mode_, Mode::kGivenUp) == Mode::kGivenUp;
  const absl::Status status =
      given_up ? absl::DataLossError("it cannot be used") : WriteLastCheckpoint(drained);
  if (status.ok() || last_usage_ <= saved_) return absl::OkStatus();
  return Error(absl::StatusCode::kDataLoss, "{}: {}; the latest usage is not saved",
               Printable(path_), Message(status));
}

absl::Status DiskStore::WriteLastCheckpoint(const std::vector<uint32_t>& drained) {
  MakeChanges(made_);
  // No more buffers will come, so the number is exact.
  for (const auto& followed : followed_) followed->position.idle &= !followed->has_reported;
  for (const uint32_t device : drained) followed_[device]->position = {};
  return writer_.Finish([database = database_, state = CopyCheckpoint()] {
    if (!database->Checkpoint(state).ok()) ACCEL_TRY(database->Connect(state));
    database->Close();
    return absl::OkStatus();
  });
}

}  // namespace accelstat
