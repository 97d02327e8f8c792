#include "daemon/store/live/store.h"

#include <spdlog/spdlog.h>

#include "daemon/names/allocations.h"
#include "daemon/store/slots.h"
#include "driver/report/messages.h"
#include "proto/base/file.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr auto kSyncDelay = std::chrono::milliseconds(1500);
// How often an idle daemon looks whether its file is still there.
constexpr auto kCheckInterval = std::chrono::seconds(2);
// An idle real device's record is written this often, so that a kill leaves no longer a gap.
constexpr int64_t kHeartbeatUs = 600 * kUsPerSecond;
// A journal may grow to this, or to the size of its totals, before a checkpoint replaces it.
constexpr size_t kUsualJournalBytes = 64 << 10;
// What nobody waits for is written in batches of so many rows.
constexpr size_t kLazyBatchRows = 1024;

SavedProgress ProgressOf(const accel::state::Device& record) {
  return {{record.boot_id(), record.number(), record.idle()},
          {record.crashes(), record.timeouts(), record.gaps()},
          record.has_until_unix_us() ? std::optional(record.until_unix_us()) : std::nullopt,
          record.source(),
          record.stated()};
}

void NoteIncidents(const Incidents& incidents, accel::state::Device& record) {
  record.set_crashes(incidents.crashes);
  record.set_timeouts(incidents.timeouts);
  record.set_gaps(incidents.gaps);
}

void NoteCovered(const Interval& covers, accel::state::Device& record) {
  // A clock that is set back does not make the history begin earlier.
  if (!record.has_since_unix_us()) record.set_since_unix_us(covers.start_us);
  record.set_until_unix_us(covers.end_us);
}

void NotePolled(const Interval& covers, accel::state::Device& record) {
  if (!record.has_polled_since_unix_us() || covers.start_us < record.polled_since_unix_us()) {
    record.set_polled_since_unix_us(covers.start_us);
  }
  record.set_polled_until_unix_us(std::max(record.polled_until_unix_us(), covers.end_us));
}

void NoteCondition(const Device& device, const Condition& condition, accel::state::Device& record) {
  record.set_absent(condition.absent);
  SaveAllocations(device.holds().allocations(), record);
  if (condition.absent) return;
  record.set_pci_address(condition.pci_address);
  if (condition.node_number) record.set_node_number(*condition.node_number);
  // The first region with a size is the device's own memory.
  const auto sized = std::ranges::find_if(
      condition.memory, [](const RegionUse& region) { return region.total_bytes.has_value(); });
  if (sized != condition.memory.end()) record.set_memory_bytes(sized->total_bytes.value_or(0));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(Loop& loop, const std::string& folder,
                                                   const Options& options) {
  if (folder.empty()) {
    return std::unique_ptr<Store>(new Store(loop, options, std::make_shared<History>(), ""));
  }
  ACCEL_ASSIGN(StateFile file, StateFile::Claim(folder));
  const std::string path = file.path();
  std::unique_ptr<Store> store(
      new Store(loop, options, std::make_shared<History>(std::move(file)), path));
  absl::StatusOr<StoredDevices> devices = store->history_->Load(options.limits);
  if (!devices.ok()) {
    store->problem_ = fmt::format(
        "{}: {}; it is left as it is and nothing is saved; to start afresh, move the folder away "
        "and restart",
        Printable(path), Message(devices.status()));
    spdlog::error(store->problem_);
    store->history_ = std::make_shared<History>();
    return store;
  }
  store->unadopted_ = *std::move(devices);
  for (auto& [slot, device] : store->unadopted_) {
    accel::state::Device& record = store->records_[slot] = std::move(device.record);
    record.mutable_about()->set_served(false);
    if (record.allocations_boot_id() != options.boot_id) record.clear_allocations();
    store->changed_.insert(slot);
  }
  store->saved_until_us_ = CoveredUntilUs(store->records_);
  store->mode_ = Mode::kSaving;
  // A new state is made at once, so that a disk that cannot take one shows at once.
  if (!store->history_->has_file()) {
    store->next_.complete = true;
    store->Flush();
  }
  return store;
}

Store::Store(Loop& loop, const Options& options, std::shared_ptr<History> history, std::string path)
    : options_(options),
      history_(std::move(history)),
      path_(std::move(path)),
      next_{.host = options.host},
      sync_timer_(loop),
      retry_timer_(loop),
      stall_timer_(loop),
      writer_(loop, options.patience, [this] { OnStall(); }),
      // The log still guards against a kill, so writes go on.
      syncer_(loop, options.patience,
              [this] {
                slow_sync_ =
                    Printable(path_) + ": the disk is slow to sync; a power cut would lose usage";
                spdlog::warn(slow_sync_);
              }),
      namer_(loop, options.host_root, [this](std::vector<LabelChange> found) {
        std::ranges::move(found, std::back_inserter(next_.labels));
        if (mode_ == Mode::kSaving) SettleNow(false, {});
      }) {}

Store::~Store() {
  for (const auto& followed : followed_) followed->device.set_journal(nullptr);
}

void Store::Followed::OnReport(const Report& report) {
  job_series.Add(report, report.covers.end_us / kUsPerSecond);
  holder_series.AddHolders(report, report.covers.end_us / kUsPerSecond);
  if (uid_series) uid_series->OnReport(report);
}

const UidSeries* Store::series(uint32_t device) const {
  const std::optional<UidSeries>& series = followed_[device]->uid_series;
  return series ? &*series : nullptr;
}

DeviceRecords Store::records() const {
  DeviceRecords records = records_;
  for (auto& [slot, record] : records) {
    record.clear_source();
    record.clear_stated();
  }
  return records;
}

std::vector<DeviceInfo> Store::SavedRealDevices() const {
  std::multimap<uint32_t, DeviceInfo> by_index;
  for (const auto& [slot, saved] : unadopted_) {
    const accel::state::Device& record = records_.at(slot);
    const absl::StatusOr<const Chip*> chip = ChipFromStored(record.chip());
    if (record.about().id().empty() || !chip.ok()) continue;
    by_index.emplace(record.about().index(), RestoreInfo(record.about(), **chip));
  }
  std::vector<DeviceInfo> devices;
  for (auto& [index, info] : by_index) devices.push_back(std::move(info));
  return devices;
}

uint32_t Store::SlotFor(const Device& device) const {
  const std::string& id = device.info().id;
  if (id.empty()) return device.index();
  for (uint32_t slot = FirstSlotOf(id);; slot = (slot + 1) | kRealSlotBit) {
    const auto saved = records_.find(slot);
    if (saved == records_.end()) return slot;
    const accel::v1::SavedDevice& about = saved->second.about();
    if (!about.served() && (about.id() == id || about.id().empty())) return slot;
  }
}

void Store::Adopt(Device& device) {
  const uint32_t slot = SlotFor(device);
  // The damage may have taken all that was known of it.
  if (!records_.contains(slot) && !history_->damage().empty()) records_[slot].set_gaps(1);
  accel::state::Device& record = records_[slot];
  StoredDevice saved = std::move(unadopted_[slot]);
  unadopted_.erase(slot);
  const Chip& chip = device.ledger().chip();
  if (!saved.totals) {
    Ledger ledger = device.ledger();
    ledger.Add({.usage = std::move(saved.history)});
    saved.totals = Totals::Of(std::move(ledger), options_.limits);
    due_.insert(slot);
  }
  auto& [ledger, uid_series, job_series, holder_series] = *saved.totals;
  if (ledger.empty()) ledger = Ledger(chip);
  // A real device may have another driver by now.
  if (IsRealSlot(slot) && chip.clusters == ledger.chip().clusters) ledger.set_chip(chip);
  // Reads reset these, and reads are not stored.
  for (size_t metric = 0; metric < kMetricCount && !path_.empty(); ++metric) {
    if (kMetrics[metric].kind == MetricKind::kUtilization) ledger.ClearMetric(metric);
  }
  if (uid_series.limit() != options_.limits.uids) due_.insert(slot);
  uid_series.SetLimit(options_.limits.uids);
  device.Restore(std::move(ledger), ProgressOf(record));
  device.set_journal(this);
  device.holds().allocations() = RestoreAllocations(record);

  const auto followed =
      std::make_shared<Followed>(device, slot, std::move(job_series), std::move(holder_series));
  if (!path_.empty()) followed->uid_series = std::move(uid_series);
  followed->journal_bytes = saved.journal_bytes;
  followed->totals_bytes = saved.totals_bytes;
  device.AddTap(followed_.emplace_back(followed));
  *record.mutable_about() = SaveInfo(device.info());
  record.mutable_about()->set_index(device.index());
  record.mutable_about()->set_served(true);
  record.set_chip(device.ledger().chip().stored);
  changed_.insert(slot);
}

void Store::AddPast(uint32_t device, const Bookings& past) {
  const uint32_t slot = followed_[device]->slot;
  for (const auto& [past_key, sum] : past.usage) {
    UsageKey key = past_key;
    key.slot = slot;
    next_.bookings.usage[key] += sum;
    accel::state::Device& record = records_[slot];
    NoteCovered({INT64_MAX, UnixUs()}, record);
    record.set_since_unix_us(std::min(record.since_unix_us(), key.start_unix_s * kUsPerSecond));
  }
  for (const GapRow& gap : past.gaps) next_.bookings.gaps.emplace_back(gap).slot = slot;
}

// Of a run of reports that change nothing, only the first is written. That tells the next daemon
// that the numbers which it finds missing are no gap.
void Store::Append(uint32_t device, const Report& report, std::function<void()> then) {
  Followed& followed = *followed_[device];
  accel::state::Device& record = records_[followed.slot];
  const Effect effect = EffectOf(report, followed.device.ledger());
  const bool idle = effect == Effect::kNone && followed.unmade_changes == 0 &&
                    report.position.boot_id == record.boot_id();
  const bool heartbeat =
      IsRealSlot(followed.slot) && report.covers.end_us > followed.written_until_us + kHeartbeatUs;
  const bool stays_idle = idle && record.idle() && followed.has_reported && !heartbeat;
  if (!std::exchange(followed.has_reported, true)) {
    const int64_t end_us = report.covers.end_us;
    next_.starts.push_back(
        {{record.has_until_unix_us() ? saved_until_us_ : end_us, end_us}, options_.boot_id});
  }
  record.set_boot_id(report.position.boot_id);
  record.set_number(report.position.number);
  record.set_idle(idle);
  int64_t first_us = report.covers.start_us;
  for (const auto& [account, stay] : report.stays) first_us = std::min(first_us, stay.start_us);
  NoteCovered({first_us, report.covers.end_us}, record);
  NoteCondition(followed.device, report.condition, record);
  if (report.stated) *record.mutable_stated() = *report.stated;
  if (record.has_stated()) record.mutable_stated()->set_now_ns(report.condition.simulated_ns);
  if (report.condition.polled) NotePolled(report.covers, record);
  if (stays_idle) {
    if (mode_ == Mode::kSaving && Clock::now() > flushed_at_ + kCheckInterval) SettleNow(false, {});
    return then();
  }

  followed.written_until_us = report.covers.end_us;
  record.set_chip(followed.device.ledger().chip().stored);
  NoteIncidents(followed.device.incidents(), record);
  if (report.state) *record.mutable_source() = *report.state;
  next_.bookings.Add(followed.slot, report, room_);
  for (const Usage& usage : report.usage) namer_.Note(usage.account, first_us / kUsPerSecond);
  accel::state::Change change;
  if (mode_ == Mode::kSaving && !idle) {
    *change.mutable_report() = SaveReport(report, SavedFor::kState);
    change.set_unix_s(report.covers.end_us / kUsPerSecond);
  }
  Queue(followed, change, effect, std::move(then));
}

void Store::Clear(uint32_t device, const std::string& path, std::function<void()> then) {
  accel::state::Change change;
  change.set_cleared_file(path);
  Queue(*followed_[device], change, Effect::kDetail, std::move(then));
}

void Store::SaveIncidents(uint32_t device) {
  Followed& followed = *followed_[device];
  NoteIncidents(followed.device.incidents(), records_[followed.slot]);
  Queue(followed, {}, Effect::kDetail, [] {});
}

void Store::Queue(Followed& followed, const accel::state::Change& change, Effect effect,
                  std::function<void()> then) {
  changed_.insert(followed.slot);
  unsaved_ = std::max(unsaved_, effect);
  ++followed.unmade_changes;
  changes_.emplace_back([&followed, then = std::move(then)] {
    --followed.unmade_changes;
    then();
  });
  if (mode_ != Mode::kSaving) {
    changes_ready_ = changes_.size();
  } else if (change.change_case() != accel::state::Change::CHANGE_NOT_SET) {
    followed.journal_bytes +=
        next_.journal.emplace_back(followed.slot, change.SerializeAsString()).second.size();
  }
  MakeChanges();
  Flush();
}

absl::Status Store::Label(const accel::v1::LabelRequest& request) {
  ACCEL_TRY(CheckLabelRequest(request));
  accel::v1::Labels labels = request.labels();
  if (request.from_now() && labels.has_owner()) labels.set_runs_as(labels.owner());
  const int64_t unix_s = request.unix_us() / kUsPerSecond;
  if (labels.ByteSizeLong() > 0)
    next_.labels.push_back({request.job(), labels,
                            request.from_now() ? LabelChange::kFromNow : LabelChange::kLatest,
                            unix_s});
  unsaved_ = std::max(unsaved_, Effect::kDetail);
  if (labels.has_owner()) namer_.Note({labels.owner()}, unix_s);
  if (!request.has_devices()) return absl::OkStatus();
  std::set<uint32_t> slots;
  absl::Status all_found = AddSlotsNamed(records_, request.devices(), slots);
  for (auto& [slot, record] : records_) {
    if (!SetAllocated({labels.owner(), request.job()}, slots.contains(slot), request.unix_us(),
                      record))
      continue;
    record.set_allocations_boot_id(options_.boot_id);
    changed_.insert(slot);
  }
  for (const auto& followed : followed_)
    followed->device.holds().allocations() = RestoreAllocations(records_[followed->slot]);
  return all_found;
}

void Store::Settle(bool for_backup, OnDone done) {
  namer_.WhenDone([this, for_backup, done = std::move(done)] { SettleNow(for_backup, done); });
}

void Store::SettleNow(bool for_backup, OnDone done) {
  settling_.push_back(done ? std::move(done) : [](const absl::Status&) {});
  if (for_backup) {
    for (const auto& followed : followed_) changed_.insert(followed->slot);
    next_.complete |= mode_ != Mode::kSaving;
  }
  if (mode_ == Mode::kFailing && !writer_.idle()) {
    After(stall_timer_, options_.patience, [this] { OnStall(); });
  }
  Flush();
}

Totals Store::CopyTotals(const Followed& followed) const {
  const Ledger& ledger = followed.device.ledger();
  return {ledger,
          followed.uid_series ? *followed.uid_series : UidSeries(options_.limits.uids, ledger),
          followed.job_series, followed.holder_series};
}

// The ledgers now have the changes of all earlier batches, and none of this one's journal. So a
// copy of them is a checkpoint that this journal follows.
Batch Store::TakeBatch() {
  Batch batch = std::exchange(next_, {});
  batch.durable = mode_ == Mode::kSaving;
  if (batch.complete) {
    batch.host = options_.host;
    batch.records = records_;
  }
  for (const uint32_t slot : std::exchange(changed_, {})) batch.records[slot] = records_[slot];
  for (const auto& followed : followed_) {
    const bool due = due_.erase(followed->slot) > 0 ||
                     followed->journal_bytes > std::max(kUsualJournalBytes, followed->totals_bytes);
    if (!batch.complete && !(batch.durable && due)) continue;
    const Ledger& ledger =
        batch.checkpoints.emplace(followed->slot, CopyTotals(*followed)).first->second.ledger;
    followed->totals_bytes = 32 * (ledger.uid_count() + ledger.jobs().size());  // Roughly.
    followed->journal_bytes = 0;
  }
  return batch;
}

void Store::Flush() {
  const bool awaited = !changes_.empty() || !settling_.empty() || next_.complete;
  const bool large =
      next_.bookings.usage.size() + next_.bookings.gaps.size() + next_.labels.size() >=
      kLazyBatchRows;
  if (!writer_.idle() || making_changes_ || !(awaited || large)) return;
  flushed_at_ = Clock::now();
  changes_written_ = changes_.size();
  settled_ = std::exchange(settling_, {});
  const auto batch = std::make_shared<Batch>(TakeBatch());
  if (batch->durable) writing_ = std::exchange(unsaved_, Effect::kNone);
  writer_.Run([history = history_, batch] { return history->Write(std::exchange(*batch, {})); },
              [this, durable = batch->durable](const auto& status) { OnWritten(status, durable); });
}

void Store::OnWritten(const absl::Status& status, bool durable) {
  const Effect effect = std::exchange(writing_, Effect::kNone);
  if (!status.ok()) {
    unsaved_ = std::max(unsaved_, effect);
    Fail(status);
  } else if (durable && mode_ == Mode::kSaving) {
    changes_ready_ = changes_written_;
    if (effect != Effect::kNone) SyncSoon();
    if (!std::exchange(problem_, "").empty()) {
      spdlog::info("{}: saving again", Printable(path_));
    }
  }
  MakeChanges();
  for (const OnDone& done : std::exchange(settled_, {})) done(absl::OkStatus());
  Flush();
}

// A change may cause another, which must wait its turn.
void Store::MakeChanges() {
  if (std::exchange(making_changes_, true)) return;
  while (changes_ready_ > 0) {
    const std::function<void()> change = std::move(changes_.front());
    changes_.pop_front();
    --changes_ready_;
    change();
  }
  making_changes_ = false;
}

void Store::OnStall() {
  if (writer_.idle() || mode_ == Mode::kMemoryOnly) return;
  const bool rebuilding = history_->rebuilding();
  const absl::Status why = absl::DeadlineExceededError(rebuilding ? "it is being written anew"
                                                                  : "the disk does not answer");
  Fail(why);
  if (rebuilding) return;
  for (std::vector<OnDone>* waiting : {&settled_, &settling_}) {
    for (const OnDone& done : std::exchange(*waiting, {})) done(At("the state", why));
  }
}

void Store::Fail(const absl::Status& why) {
  if (mode_ != Mode::kSaving) return;
  mode_ = Mode::kFailing;
  const bool is_news = problem_.empty();
  problem_ = fmt::format("{}: {}; serving from memory until the disk takes writes again",
                         Printable(path_), Message(why));
  if (is_news) spdlog::error(problem_);
  // A lost file can be written anew at once.
  const bool at_once = is_news && absl::IsDataLoss(why);
  After(retry_timer_, at_once ? Clock::duration() : options_.retry_interval, [this] { Retry(); });
  next_.journal.clear();
  changes_ready_ = changes_.size();
  MakeChanges();
}

// The journal lacks the changes since the failure, so saving goes on with all the totals.
void Store::Retry() {
  if (!writer_.idle()) return After(retry_timer_, options_.retry_interval, [this] { Retry(); });
  mode_ = Mode::kSaving;
  next_.complete = true;
  Flush();
}

// Only the log needs it: SQLite syncs the database itself, before it empties the log.
void Store::SyncSoon() {
  if (std::exchange(sync_due_, true)) return;
  After(sync_timer_, kSyncDelay, [this] {
    sync_due_ = false;
    if (!syncer_.idle()) return SyncSoon();
    syncer_.Run([log = path_ + "-wal"] { return SyncPath(log); },
                [this](const absl::Status& status) {
                  slow_sync_.clear();
                  if (!status.ok()) Fail(status);
                });
  });
}

absl::Status Store::Close(const std::vector<uint32_t>& drained) {
  if (path_.empty()) return absl::OkStatus();
  absl::Status status = absl::DataLossError("it cannot be used");
  if (std::exchange(mode_, Mode::kMemoryOnly) != Mode::kMemoryOnly) {
    next_.journal.clear();
    changes_ready_ = changes_.size();
    MakeChanges();
    // No more buffers will come, so the number is exact.
    for (const auto& followed : followed_) {
      if (followed->has_reported) records_[followed->slot].set_idle(false);
    }
    for (const uint32_t device : drained) {
      records_[followed_[device]->slot].clear_boot_id();
      records_[followed_[device]->slot].clear_number();
    }
    next_.complete = true;
    const auto batch = std::make_shared<Batch>(TakeBatch());
    batch->durable = true;
    status = writer_.Finish([history = history_, batch] {
      ACCEL_TRY(history->Write(*batch));
      history->Close();
      return absl::OkStatus();
    });
  }
  // A file that has been lost takes the earlier usage with it.
  const bool loses = std::max(unsaved_, writing_) == Effect::kUsage || history_->file_was_lost();
  if (status.ok() || !loses) return absl::OkStatus();
  return Error(absl::StatusCode::kDataLoss, "{}: {}; the latest usage is not saved",
               Printable(path_), Message(status));
}

}  // namespace accelstat
