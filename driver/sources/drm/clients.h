// What one reading has learnt of a device's clients. A client is one open file of the device.
#pragma once

#include "accel/v1/state.pb.h"
#include "driver/host/kernel_events.h"
#include "driver/sources/drm/fdinfo.h"

namespace accelstat {

using DrmState = accel::state::Drm;

// One descriptor's view of a client, which has an id.
struct Sighting {
  std::shared_ptr<const HostProcess> process;
  Fdinfo info;
  uint64_t at_ns = 0;
  bool is_past = false;  // It is from a glance, and the client has not been read since.
};

struct Clients {
  std::vector<Sighting> sightings;
  std::set<pid_t> unread;     // The processes that may hold clients besides those sighted.
  std::set<pid_t> computing;  // Those that have ROCm's memory on the device.
  // The processes whose descriptors tell nothing, and whether the last reading had each.
  std::vector<std::pair<std::shared_ptr<const HostProcess>, bool>> silent;
  TracedClients traced;  // As they were after the sightings.
};

}  // namespace accelstat
