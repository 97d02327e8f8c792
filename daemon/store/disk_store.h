#pragma once

#include "daemon/disk_thread.h"
#include "daemon/store/database.h"
#include "daemon/store/folder_lock.h"
#include "daemon/store/state.h"
#include "daemon/store/store.h"

namespace accelstat {

// Journals each change before it is made. Changes are made in the journal's order, so between two
// of them the devices and the history are a checkpoint: it only has to be copied.
class DiskStore : public Store, public Journal {
 public:
  DiskStore(Loop& loop, Options options, History history, FolderLock lock, std::string path,
            State saved);
  ~DiskStore() override;

  // Leaves the files alone for good.
  void GiveUp(const absl::Status& why);
  void Start();

  absl::Status Adopt(Device& device) override;
  std::string problem() const override { return problem_.empty() ? slow_sync_ : problem_; }
  const UidSeries* series(uint32_t device) const override {
    return followed_.at(device).series.get();
  }
  absl::Status Close(const std::vector<uint32_t>& drained) override;

  void Append(uint32_t device, const Report& report, std::function<void()> then) override;
  void Clear(uint32_t device, const std::string& path, std::function<void()> then) override;
  void Save(uint32_t device, const Incidents& incidents) override;

 private:
  enum class Mode : uint8_t { kWriting, kFailing, kGivenUp };
  struct Followed {
    Device* device;
    Position position;
    std::shared_ptr<UidSeries> series;
    size_t unmade_changes = 0;
    bool has_reported = false;
  };

  void Write(Entry entry, Effect effect, std::function<void()> then);
  void MakeChanges(int64_t up_to);
  State CopyState();
  void Checkpoint(bool reconnect);
  void SyncSoon();
  void Sync();
  void Fail(const absl::Status& why);
  void RetrySoon();
  absl::Status WriteLastCheckpoint(const std::vector<uint32_t>& drained);

  FolderLock lock_;
  std::string path_;
  std::map<uint32_t, Followed> followed_;
  std::map<uint32_t, DeviceState> absent_;  // Saved, but not devices of this daemon.

  Mode mode_ = Mode::kWriting;
  std::deque<std::function<void()>> changes_;  // Those of the entries after `made_`.
  int64_t made_;
  int64_t saved_;           // The disk has the entries up to this one.
  int64_t last_usage_ = 0;  // The last entry with usage.
  bool making_changes_ = false;
  bool checkpointing_ = false;
  bool wants_checkpoint_ = false;
  size_t journal_bytes_ = 0;
  size_t journal_limit_ = 0;
  bool sync_due_ = false;
  std::string problem_, slow_sync_;

  std::shared_ptr<Database> database_;  // For the writer's jobs alone.
  Timer sync_timer_, retry_timer_;
  DiskThread writer_, syncer_;
};

}  // namespace accelstat
