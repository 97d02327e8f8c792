#pragma once

#include <ctime>
#include <deque>

#include "daemon/background_work.h"
#include "daemon/blocking_thread.h"
#include "daemon/store/state.h"
#include "driver/device/device.h"

namespace accelstat {

class HistoryQuery;

// Keeps the history of usage per account. By itself it does not stand between a report and the
// totals. A DiskStore also keeps history and totals across restarts, and touches the disk on a
// thread of its own. Every call and callback is on the loop.
class Store {
 public:
  struct Options {
    std::function<int64_t()> unix_seconds = [] { return std::time(nullptr); };
    // A disk that has not finished a write after this long counts as hung.
    Clock::duration patience = std::chrono::seconds(3);
    Clock::duration retry_interval = std::chrono::seconds(2);
    StateLimits limits;
    // If set, usage is booked by its device's simulated time, which began at this date.
    std::optional<int64_t> clock_start;
  };

  // With an empty `folder` it keeps the history in memory, and nothing else. It fails only if
  // another daemon holds the folder or it cannot be made; any other trouble becomes `problem`.
  static absl::StatusOr<std::unique_ptr<Store>> Open(Loop& loop, const std::string& folder,
                                                     Options options);
  Store(Loop& loop, Options options, History history, State saved = {});
  virtual ~Store();

  // The real devices that an earlier daemon had and this one has not yet, in their old order.
  std::vector<DeviceInfo> SavedRealDevices() const;
  // Gives the device with the next index its saved totals, and follows it from then on. It must
  // outlive us.
  virtual void Adopt(Device& device);

  // The history of the totals that a device starts with, besides the saved ones.
  void AddPast(uint32_t device, const Buckets& past) { history_.AddBuckets(slots_[device], past); }

  // The device's series for /metrics. Those per uid are null unless they are saved.
  const UidSeries* series(uint32_t device) const { return followed_[device]->series.get(); }
  const JobSeries& job_series(uint32_t device) const { return followed_[device]->job_series; }

  // The answer includes every report that is in the devices' totals now. It has at most 250,000
  // rows.
  using OnHistory = std::function<void(absl::StatusOr<accel::v1::History>)>;
  void Query(uint32_t device, const accel::v1::HistoryRequest& request, OnHistory done);

  // The bytes of a state.db with all that there is now, whether or not the disk has it.
  void Backup(std::function<void(absl::StatusOr<std::string>)> done);

  // With a `clock_start`: the date of the device that has come furthest.
  std::optional<int64_t> SimulatedDate() const;

  // Why nothing is being saved, or empty.
  virtual std::string problem() const { return ""; }
  const std::vector<accel::v1::Recovery>& recoveries() const { return recoveries_; }

  // Writes out what remains, after the loop has stopped. The firmware of `drained` devices ends
  // with this daemon and has reported all, so its next boot is no gap. Fails if usage is lost.
  virtual absl::Status Close(const std::vector<uint32_t>& /*drained*/) { return absl::OkStatus(); }

 protected:
  struct Followed : Tap {
    Followed(Store& its_store, Device& its_device, JobSeries jobs)
        : store(its_store), device(its_device), job_series(std::move(jobs)) {}
    void OnReport(const Report& report) override;

    Store& store;
    Device& device;
    JobSeries job_series;
    // The rest is kept up by a DiskStore.
    std::unique_ptr<UidSeries> series;
    Position position;
    std::optional<int64_t> date;  // That the journal gave the report now being counted.
    size_t unmade_changes = 0;
    bool has_reported = false;
  };

  int64_t DateOf(const Condition& condition) const;
  State CopyState();

  Options options_;
  History history_;
  std::vector<std::shared_ptr<Followed>> followed_;  // By index, as is the next.
  std::vector<uint32_t> slots_;
  std::map<uint32_t, DeviceState> absent_;  // Saved, but not devices of this daemon.
  std::vector<accel::v1::Recovery> recoveries_;

 private:
  struct Question {
    uint32_t device;
    accel::v1::HistoryRequest request;
    OnHistory done;
  };
  uint32_t SlotFor(const Device& device) const;
  void StepQuery();

  Loop& loop_;
  Condition furthest_;
  std::deque<Question> questions_;
  std::unique_ptr<HistoryQuery> query_;  // One at a time, which bounds their memory.
  BackgroundWork steps_;
  std::optional<BlockingThread> backups_;
};

}  // namespace accelstat
