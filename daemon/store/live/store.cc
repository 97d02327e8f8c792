#include "daemon/store/live/store.h"

#include "daemon/store/history_query.h"
#include "daemon/store/live/disk_store.h"
#include "daemon/store/slots.h"
#include "driver/report/messages.h"

namespace accelstat {

absl::StatusOr<std::unique_ptr<Store>> Store::Open(Loop& loop, const std::string& folder,
                                                   Options options) {
  if (!folder.empty()) return DiskStore::Open(loop, folder, std::move(options));
  return std::make_unique<Store>(loop, std::move(options), History(kHistoryRowsInMemory));
}

Store::Store(Loop& loop, Options options, History history, State saved)
    : options_(std::move(options)),
      history_(std::move(history)),
      absent_(std::move(saved.devices)),
      recoveries_(std::move(saved.recoveries)),
      loop_(loop),
      steps_(loop) {}

Store::~Store() = default;

void Store::Followed::OnReport(const Report& report) {
  const int64_t unix_s = date ? *date : store.DateOf(report.condition);
  store.history_.Add(store.slots_[device.index()], unix_s, report);
  job_series.Add(report, unix_s);
  if (series) series->OnReport(report);
  if (report.condition.simulated_ns > store.furthest_.simulated_ns) {
    store.furthest_.simulated_ns = report.condition.simulated_ns;
  }
}

int64_t Store::DateOf(const Condition& condition) const {
  if (!options_.clock_start) return options_.unix_seconds();
  return *options_.clock_start + static_cast<int64_t>(condition.simulated_ns / 1'000'000'000);
}

std::optional<int64_t> Store::SimulatedDate() const {
  return options_.clock_start ? std::optional(DateOf(furthest_)) : std::nullopt;
}

std::vector<DeviceInfo> Store::SavedRealDevices() const {
  std::multimap<uint32_t, DeviceInfo> by_index;
  for (const auto& [slot, saved] : absent_) {
    if (saved.about.id().empty()) continue;
    by_index.emplace(saved.about.index(), RestoreInfo(saved.about, saved.ledger.chip()));
  }
  std::vector<DeviceInfo> devices;
  for (auto& [index, info] : by_index) devices.push_back(std::move(info));
  return devices;
}

uint32_t Store::SlotFor(const Device& device) const {
  const std::string& id = device.info().id;
  if (id.empty()) return device.index();
  for (uint32_t slot = FirstSlotOf(id);; slot = (slot + 1) | kRealSlotBit) {
    const auto saved = absent_.find(slot);
    const std::string& saved_id = saved == absent_.end() ? id : saved->second.about.id();
    if (std::ranges::count(slots_, slot) == 0 && (saved_id == id || saved_id.empty())) return slot;
  }
}

void Store::Adopt(Device& device) {
  slots_.push_back(SlotFor(device));
  JobSeries job_series(options_.limits.job_series, device.ledger());
  device.AddTap(
      followed_.emplace_back(std::make_shared<Followed>(*this, device, std::move(job_series))));
}

State Store::CopyState() {
  State state{.devices = absent_, .history = history_.buckets(), .recoveries = recoveries_};
  // Before this daemon has devices, those of the last one stand.
  for (auto& [slot, device] : state.devices) {
    if (followed_.empty()) break;
    if (device.about.source().empty()) device.about.set_source("unknown");
    device.about.set_served(false);
  }
  for (const std::shared_ptr<Followed>& followed : followed_) {
    const Device& device = followed->device;
    DeviceState saved{device.ledger(),
                      device.incidents(),
                      followed->position,
                      followed->series ? *followed->series
                                       : UidSeries(options_.limits.uid_series, device.ledger()),
                      followed->job_series,
                      SaveInfo(device.info())};
    saved.about.set_index(device.index());
    saved.about.set_served(true);
    state.devices.emplace(slots_[device.index()], std::move(saved));
  }
  return state;
}

void Store::Backup(std::function<void(absl::StatusOr<std::string>)> done) {
  if (!backups_) backups_.emplace(loop_, options_.patience, [] {});
  State state = CopyState();
  // Positions are those of the totals, whether or not a journal has kept track of them.
  for (const std::shared_ptr<Followed>& followed : followed_) {
    state.devices.at(slots_[followed->device.index()]).position = followed->device.position();
  }
  const auto image = std::make_shared<absl::StatusOr<std::string>>();
  backups_->Run([image, state = std::move(state)] { return (*image = StateImage(state)).status(); },
                [image, done = std::move(done)](const absl::Status&) { done(std::move(*image)); });
}

void Store::Query(uint32_t device, const accel::v1::HistoryRequest& request, OnHistory done) {
  questions_.push_back({device, request, std::move(done)});
  questions_.back().request.DiscardUnknownFields();  // A client may send megabytes of them.
  if (questions_.size() == 1) steps_.Add([this] { StepQuery(); });
}

void Store::StepQuery() {
  Question& question = questions_.front();
  if (!query_) {
    const SlotChoice slots = SlotChoice::Of(
        slots_, question.request.all_devices() ? std::nullopt : std::optional(question.device));
    query_ = std::make_unique<HistoryQuery>(history_.buckets(), slots, std::move(question.request),
                                            DateOf(furthest_), recoveries_);
    history_.set_pinned(true);
  }
  if (auto answer = query_->Step()) {
    query_.reset();
    history_.set_pinned(false);
    question.done(*std::move(answer));
    questions_.pop_front();
  }
  if (!questions_.empty()) steps_.Add([this] { StepQuery(); });
}

}  // namespace accelstat
