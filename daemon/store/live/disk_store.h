#pragma once

#include "daemon/blocking_thread.h"
#include "daemon/store/database.h"
#include "daemon/store/folder_lock.h"
#include "daemon/store/live/store.h"
#include "daemon/store/state.h"

namespace accelstat {

// Journals each change before it is made. Changes are made in the journal's order, so between two
// of them the devices and the history are a checkpoint: it only has to be copied.
class DiskStore : public Store, public Journal {
 public:
  static absl::StatusOr<std::unique_ptr<Store>> Open(Loop& loop, const std::string& folder,
                                                     Options options);
  DiskStore(Loop& loop, Options options, History history, FolderLock lock, std::string path,
            State saved);
  ~DiskStore() override;

  void Adopt(Device& device) override;
  std::string problem() const override { return problem_.empty() ? slow_sync_ : problem_; }
  absl::Status Close(const std::vector<uint32_t>& drained) override;

  void Append(uint32_t device, const Report& report, std::function<void()> then) override;
  void Clear(uint32_t device, const std::string& path, std::function<void()> then) override;
  void Save(uint32_t device, const Incidents& incidents) override;

 private:
  enum class Mode : uint8_t { kWriting, kFailing, kGivenUp };

  void Write(uint32_t device, Entry entry, Effect effect, std::function<void()> then);
  void MakeChanges(int64_t up_to);
  State CopyCheckpoint();
  void Checkpoint(bool reconnect);
  void SyncSoon();
  void Sync();
  void Fail(const absl::Status& why);
  // Leaves the files alone for good.
  void GiveUp(const absl::Status& why);
  // Has the damaged files replaced by the next checkpoint. Returns the folder that they go to.
  std::string SetAside();
  void Recover(const std::string& damage);
  void RetrySoon();
  absl::Status WriteLastCheckpoint(const std::vector<uint32_t>& drained);

  FolderLock lock_;
  std::string path_;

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
  bool recovered_ = false;       // At this start.
  bool damaged_in_use_ = false;  // Since then.
  std::string problem_, slow_sync_;

  std::shared_ptr<Database> database_;  // For the writer's jobs alone.
  Timer sync_timer_, retry_timer_;
  BlockingThread writer_, syncer_;
};

}  // namespace accelstat
