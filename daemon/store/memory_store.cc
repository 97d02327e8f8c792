#include "daemon/store/memory_store.h"

#include <numeric>

namespace accelstat {

class MemoryStore::Follower : public Tap {
 public:
  Follower(MemoryStore& store, const Device& device)
      : store_(store), device_(device), total_us_(TotalTimeUs(device.usage())) {}

  void OnBuffer(Bytes buffer) override {
    store_.history_.AddBuffer(device_.index(), store_.options_.unix_seconds(), buffer,
                              device_.usage().chip(), total_us_);
  }
  void OnReset() override {}

 private:
  MemoryStore& store_;
  const Device& device_;
  uint64_t total_us_;
};

MemoryStore::MemoryStore(Loop& loop, Options options, History history)
    : options_(std::move(options)), history_(std::move(history)), next_step_(loop) {}

absl::Status MemoryStore::Adopt(Device& device) {
  // A replay has counted its buffers already.
  const std::shared_ptr<const UidRows> rows = device.usage().Rows(Since::kStart);
  const int64_t now = options_.unix_seconds();
  for (size_t i = 0; i < rows->uids.size(); ++i) {
    const std::span<const uint64_t> row = rows->row(i);
    history_.Add(device.index(), now, rows->uids[i],
                 std::accumulate(row.begin(), row.end(), uint64_t{0}));
  }
  Follow(device);
  return absl::OkStatus();
}

void MemoryStore::Follow(Device& device) {
  device.AddTap(followers_.emplace_back(std::make_shared<Follower>(*this, device)));
}

void MemoryStore::Query(uint32_t device, const accel::v1::HistoryRequest& request, OnHistory done) {
  questions_.push_back({device, request, std::move(done)});
  if (questions_.size() == 1) After(next_step_, {}, [this] { StepQuery(); });
}

void MemoryStore::StepQuery() {
  Question& question = questions_.front();
  if (!query_) {
    query_.emplace(history_.buckets(), question.device, question.request, options_.unix_seconds());
  }
  if (auto answer = query_->Step()) {
    query_.reset();
    question.done(*std::move(answer));
    questions_.pop_front();
  }
  if (!questions_.empty()) After(next_step_, {}, [this] { StepQuery(); });
}

}  // namespace accelstat
