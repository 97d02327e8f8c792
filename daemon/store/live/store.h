#pragma once

#include <deque>

#include "daemon/blocking_thread.h"
#include "daemon/names/namer.h"
#include "daemon/store/history.h"
#include "driver/device/device.h"

namespace accelstat {

// Books the devices' reports into the history. With a state it also saves their totals, and holds
// each change back until it is committed. Every call and callback is on the loop, and the disk is
// used on other threads.
//
// One batch is written at a time, and the changes that arrive meanwhile share the next one.
class Store final : public Journal {
 public:
  struct Options {
    // A disk that has not finished a write after this long counts as hung.
    Clock::duration patience = std::chrono::seconds(3);
    Clock::duration retry_interval = std::chrono::seconds(2);
    SeriesLimits limits;
    std::string host_root;  // Where the host's files name its pods and containers.
    uint64_t boot_id = 0;   // Of the machine.
    HostNames host{HostName()};
  };

  // With an empty `folder` it keeps the history in memory, and nothing else. It fails only if
  // another daemon holds the folder or it cannot be made; any other trouble becomes `problem`.
  static absl::StatusOr<std::unique_ptr<Store>> Open(Loop& loop, const std::string& folder,
                                                     const Options& options);
  ~Store() override;

  // The real devices that an earlier daemon had and this one has not yet, in their old order.
  std::vector<DeviceInfo> SavedRealDevices() const;
  // Gives the device with the next index its saved totals, and follows it from then on. It must
  // outlive us.
  void Adopt(Device& device);
  // The history of the totals that a device starts with, besides the saved ones.
  void AddPast(uint32_t device, const Bookings& past);

  // The device's series for /metrics. Those per uid are null unless they are saved.
  const UidSeries* series(uint32_t device) const;
  const JobSeries& job_series(uint32_t device) const { return followed_[device]->job_series; }

  const JobSeries& holder_series(uint32_t device) const { return followed_[device]->holder_series; }
  const std::map<int64_t, std::string>& user_names() const { return namer_.user_names(); }

  // The request must have its date. If a device is unknown, all else still counts.
  absl::Status Label(const accel::v1::LabelRequest& request);

  // Calls `done` once the history has every report that is in the devices' totals now, and with
  // `for_backup` those totals too.
  void Settle(bool for_backup, OnDone done);
  const std::shared_ptr<History>& history() const { return history_; }
  // Of every device that the state knows, as of now, and without their sources' counters.
  DeviceRecords records() const;

  // Why nothing is being saved, or empty.
  std::string problem() const { return problem_.empty() ? slow_sync_ : problem_; }

  // Writes out what remains, after the loop has stopped. The firmware of `drained` devices ends
  // with this daemon and has reported all, so its next boot is no gap. Fails if usage is lost.
  absl::Status Close(const std::vector<uint32_t>& drained);

  void Append(uint32_t device, const Report& report, std::function<void()> then) override;
  void Clear(uint32_t device, const std::string& path, std::function<void()> then) override;
  void SaveIncidents(uint32_t device) override;

 private:
  enum class Mode : uint8_t { kMemoryOnly, kSaving, kFailing };

  struct Followed : Tap {
    Followed(Device& its_device, uint32_t its_slot, JobSeries jobs, JobSeries holders)
        : device(its_device),
          slot(its_slot),
          job_series(std::move(jobs)),
          holder_series(std::move(holders)) {}
    void OnReport(const Report& report) override;

    Device& device;
    const uint32_t slot;
    std::optional<UidSeries> uid_series;
    JobSeries job_series, holder_series;
    size_t journal_bytes = 0, totals_bytes = 0;
    size_t unmade_changes = 0;
    int64_t written_until_us = 0;
    bool has_reported = false;
  };

  Store(Loop& loop, const Options& options, std::shared_ptr<History> history, std::string path);

  uint32_t SlotFor(const Device& device) const;
  void Queue(Followed& followed, const accel::state::Change& change, Effect effect,
             std::function<void()> then);
  void SettleNow(bool for_backup, OnDone done);
  Totals CopyTotals(const Followed& followed) const;
  Batch TakeBatch();
  void Flush();
  void OnWritten(const absl::Status& status, bool durable);
  void MakeChanges();
  void OnStall();
  void Fail(const absl::Status& why);
  void Retry();
  void SyncSoon();

  Options options_;
  std::shared_ptr<History> history_;
  std::string path_;  // Empty without a state.
  Mode mode_ = Mode::kMemoryOnly;
  std::string problem_, slow_sync_;

  std::vector<std::shared_ptr<Followed>> followed_;  // By index.
  DeviceRecords records_;                            // With the changes that are still waiting.
  StoredDevices unadopted_;
  JobRoom room_;
  int64_t saved_until_us_ = 0;  // How far the state had come when it was opened.

  Batch next_;
  std::set<uint32_t> changed_, due_;  // The slots whose records, and totals, the next batch needs.
  Effect unsaved_ = Effect::kNone, writing_ = Effect::kNone;  // The most among those changes.
  std::deque<std::function<void()>> changes_;  // To be made once they are committed, in order.
  size_t changes_written_ = 0;                 // How many of them the batch being written has.
  size_t changes_ready_ = 0;
  bool making_changes_ = false;
  std::vector<OnDone> settling_,
      settled_;  // They wait for the next batch, and for the present one.
  Clock::time_point flushed_at_;
  bool sync_due_ = false;

  Timer sync_timer_, retry_timer_, stall_timer_;
  BlockingThread writer_, syncer_;
  Namer namer_;
};

}  // namespace accelstat
