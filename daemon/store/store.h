#pragma once

#include <ctime>
#include <deque>

#include "accel/v1/accel.pb.h"
#include "daemon/background_work.h"
#include "daemon/faces/http/uid_series.h"
#include "driver/core/device.h"

namespace accelstat {

class HistoryQuery;

// Keeps the history of time per uid. By itself it needs no thread, and does not stand between a
// report and the totals. A DiskStore also keeps history and totals across restarts, and touches the
// disk on a thread of its own. Every call and callback is on the loop.
class Store {
 public:
  struct Options {
    std::function<int64_t()> unix_seconds = [] { return std::time(nullptr); };
    // A disk that has not finished a write after this long counts as hung.
    Clock::duration patience = std::chrono::seconds(3);
    Clock::duration retry_interval = std::chrono::seconds(2);
    uint32_t max_uid_series = kDefaultUidSeries;
    // If set, usage is booked by its device's simulated time, which began at this date.
    std::optional<int64_t> clock_start;
  };

  // With an empty `folder` it keeps the history in memory, and nothing else. It fails only if
  // another daemon holds the folder or it cannot be made; any other trouble becomes `problem`.
  static absl::StatusOr<std::unique_ptr<Store>> Open(Loop& loop, const std::string& folder,
                                                     Options options);
  Store(Loop& loop, Options options, History history);
  virtual ~Store();

  // Gives a new device its saved totals, and follows it from then on. It must outlive us.
  virtual absl::Status Adopt(Device& device);

  // The history of the totals that a device starts with, besides the saved ones.
  void AddPast(uint32_t device, const Buckets& past) { history_.AddBuckets(device, past); }

  // The device's series for /metrics, if they are saved. Otherwise null.
  virtual const UidSeries* series(uint32_t /*device*/) const { return nullptr; }

  // The answer includes every report that is in the devices' totals now. It has at most 250,000
  // rows, which take 72 bytes each.
  using OnHistory = std::function<void(absl::StatusOr<accel::v1::History>)>;
  void Query(uint32_t device, const accel::v1::HistoryRequest& request, OnHistory done);

  // With a `clock_start`: the date of the device that has come furthest.
  std::optional<int64_t> SimulatedDate() const;

  // Why nothing is being saved, or empty.
  virtual std::string problem() const { return ""; }

  // Writes out what remains, after the loop has stopped. The firmware of `drained` devices ends
  // with this daemon and has reported all, so its next boot is no gap. Fails if usage is lost.
  virtual absl::Status Close(const std::vector<uint32_t>& /*drained*/) { return absl::OkStatus(); }

 protected:
  int64_t DateOf(const Condition& condition) const;

  Options options_;
  History history_;

 private:
  class Follower;
  struct Question {
    uint32_t device;
    accel::v1::HistoryRequest request;
    OnHistory done;
  };
  void StepQuery();

  std::vector<std::shared_ptr<Tap>> followers_;
  Condition furthest_;
  std::deque<Question> questions_;
  std::unique_ptr<HistoryQuery> query_;  // One at a time, which bounds their memory.
  BackgroundWork steps_;
};

}  // namespace accelstat
