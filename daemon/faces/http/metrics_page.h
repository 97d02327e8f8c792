#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/faces/http/exposition.h"
#include "daemon/faces/http/scrapers.h"
#include "daemon/faces/http/uid_series.h"
#include "driver/core/device.h"

namespace accelstat {

// The text of /metrics. It remembers which uids have a series, so use one for all scrapes.
class MetricsPage {
 public:
  MetricsPage(std::span<Device* const> devices, uint32_t max_uid_series);

  // Shows series that someone else keeps, in place of its own.
  void UseSeries(size_t device, const UidSeries* series) { devices_[device].uids = series; }
  // The uid series that there are now. Its own begin at the first call.
  SeriesCounts CountSeries();

  // The totals as they are: it does not ask the firmware.
  std::string Render(bool state_failing = false) { return Render(state_failing, CountSeries()); }
  // The uid series past the first `introduced` show as 0.
  std::string Render(bool state_failing, const SeriesCounts& introduced);

 private:
  struct Shown {
    Device* device;
    const UidSeries* uids = nullptr;
    std::shared_ptr<UidSeries> own_uids;
    size_t introduced = 0;
    std::optional<uint64_t> rows_version;  // Of `frequency_us`.
    std::vector<uint64_t> frequency_us;
    Health health;
  };

  // One family, with `samples(shown)` for each device.
  template <typename Samples>
  void Each(Exposition& out, std::string_view name, std::string_view help, Scale scale,
            Samples samples) const;
  void AddSensors(Exposition& out) const;
  void AddTable(Exposition& out) const;
  void AddTimes(Exposition& out) const;
  void AddMemory(Exposition& out) const;
  void AddHealth(Exposition& out) const;
  void AddIncidents(Exposition& out) const;

  uint32_t max_uid_series_;
  std::vector<Shown> devices_;
};

}  // namespace accelstat
