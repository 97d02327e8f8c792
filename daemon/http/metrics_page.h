#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/http/exposition.h"
#include "daemon/http/uid_series.h"
#include "driver/device.h"

namespace accelstat {

// The text of /metrics. It remembers which uids have a series, so use one for all scrapes.
class MetricsPage {
 public:
  MetricsPage(std::span<Device* const> devices, uint32_t max_uid_series);

  // The totals as they are: it does not ask the firmware.
  std::string Render(bool state_failing = false);

 private:
  struct Source {
    Device* device;
    UidSeries uids;
    std::optional<uint64_t> rows_version;
    Health health;
  };

  // One family, with `samples(source)` for each device.
  template <typename Samples>
  void Each(Exposition& out, std::string_view name, std::string_view help, Scale scale,
            Samples samples) const;
  void AddTable(Exposition& out) const;
  void AddTimes(Exposition& out) const;
  void AddMemory(Exposition& out) const;
  void AddHealth(Exposition& out) const;
  void AddIncidents(Exposition& out) const;

  std::vector<Source> sources_;
};

}  // namespace accelstat
