#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/faces/http/exposition.h"
#include "daemon/faces/http/scrapers.h"
#include "daemon/store/job_series.h"
#include "daemon/store/uid_series.h"
#include "driver/device/device.h"

namespace accelstat {

// The text of /metrics. It remembers which uids have a series, so use one for all scrapes.
class MetricsPage {
 public:
  MetricsPage(std::span<Device* const> devices, uint32_t max_uid_series);

  // With series that someone else keeps. Without `uids` it keeps its own, and without `jobs` it
  // shows none.
  void AddDevice(Device& device, const UidSeries* uids = nullptr, const JobSeries* jobs = nullptr,
                 const JobSeries* holders = nullptr) {
    devices_.push_back({&device, uids, jobs, holders});
  }
  void ShowUserNames(const std::map<int64_t, std::string>& names) { user_names_ = &names; }
  // The series that have begun by now. Its own begin at the first call.
  SeriesCounts CountSeries();

  // The totals as they are: it does not ask the firmware.
  std::string Render(bool state_failing = false) { return Render(state_failing, CountSeries()); }
  // The series past the first `introduced` show as 0.
  std::string Render(bool state_failing, const SeriesCounts& introduced);

 private:
  struct Shown {
    Device* device;
    const UidSeries* uids = nullptr;
    const JobSeries *jobs = nullptr, *holders = nullptr;
    std::shared_ptr<UidSeries> own_uids;
    SeriesCount introduced;
    std::optional<uint64_t> rows_version;  // Of `frequency_us`.
    std::vector<uint64_t> frequency_us;
    Health health;

    // A real device that gives no time has no series of it, and not one of 0.
    bool HasTime() const {
      return !device->info().chip->real || device->condition().bases.time != Basis::kUnknown ||
             device->ledger().total_time_us() > 0;
    }
  };

  // One family, with `samples(shown)` for each device.
  template <typename Samples>
  void Each(Exposition& out, std::string_view name, std::string_view help, Scale scale,
            Samples samples) const {
    out.Family(name, help, scale);
    for (const Shown& shown : devices_) {
      out.ForDevice(shown.device->index());
      samples(shown);
    }
  }
  void AddSensors(Exposition& out) const;
  void AddTable(Exposition& out) const;
  void AddTimes(Exposition& out) const;
  void AddJobs(Exposition& out) const;
  void AddHolders(Exposition& out) const;
  void AddRealDevices(Exposition& out) const;
  void AddMemory(Exposition& out) const;
  void AddHealth(Exposition& out) const;
  void AddIncidents(Exposition& out) const;

  uint32_t max_uid_series_;
  const std::map<int64_t, std::string>* user_names_ = nullptr;
  std::vector<Shown> devices_;
};

}  // namespace accelstat
