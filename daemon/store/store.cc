#include "daemon/store/store.h"

#include <filesystem>

#include "daemon/store/disk_store.h"
#include "daemon/store/history_query.h"

namespace accelstat {

absl::StatusOr<std::unique_ptr<Store>> Store::Open(Loop& loop, const std::string& folder,
                                                   Options options) {
  if (folder.empty()) {
    return std::make_unique<Store>(loop, std::move(options), History(kHistoryRowsInMemory));
  }
  const std::string path = std::filesystem::path(folder) / "state.db";
  ACCEL_ASSIGN(FolderLock lock, LockStateFolder(folder, path));
  absl::Status status = lock.status;
  if (status.ok()) FinishRewrite(path);
  absl::StatusOr<State> read = ReadState(path, kHistoryRowsOnDisk, options.max_uid_series);
  status.Update(read.status());
  State saved = std::move(read).value_or(State());
  History history(kHistoryRowsOnDisk, saved.history);
  auto store = std::make_unique<DiskStore>(loop, std::move(options), std::move(history),
                                           std::move(lock), path, std::move(saved));
  if (status.ok()) {
    store->Start();
  } else {
    store->GiveUp(status);
  }
  return store;
}

class Store::Follower : public Tap {
 public:
  Follower(Store& store, uint32_t device) : store_(store), device_(device) {}

  void OnReport(const Report& report) override {
    store_.history_.Add(device_, store_.DateOf(report.condition), report.charges);
    if (report.condition.simulated_ns > store_.furthest_.simulated_ns)
      store_.furthest_ = report.condition;
  }

 private:
  Store& store_;
  uint32_t device_;
};

Store::Store(Loop& loop, Options options, History history)
    : options_(std::move(options)), history_(std::move(history)), steps_(loop) {}

Store::~Store() = default;

int64_t Store::DateOf(const Condition& condition) const {
  if (!options_.clock_start) return options_.unix_seconds();
  return *options_.clock_start + static_cast<int64_t>(condition.simulated_ns / 1'000'000'000);
}

std::optional<int64_t> Store::SimulatedDate() const {
  return options_.clock_start ? std::optional(DateOf(furthest_)) : std::nullopt;
}

absl::Status Store::Adopt(Device& device) {
  device.AddTap(followers_.emplace_back(std::make_shared<Follower>(*this, device.index())));
  return absl::OkStatus();
}

void Store::Query(uint32_t device, const accel::v1::HistoryRequest& request, OnHistory done) {
  questions_.push_back({device, request, std::move(done)});
  questions_.back().request.DiscardUnknownFields();  // A client may send megabytes of them.
  if (questions_.size() == 1) steps_.Add([this] { StepQuery(); });
}

void Store::StepQuery() {
  Question& question = questions_.front();
  if (!query_) {
    query_ = std::make_unique<HistoryQuery>(history_.buckets(), question.device, question.request,
                                            DateOf(furthest_));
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
