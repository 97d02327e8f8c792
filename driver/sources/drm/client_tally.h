// Charges the clients of one device, each once, however many processes hold it.
#pragma once

#include <set>

#include "driver/report/report.h"
#include "driver/sources/drm/fdinfo.h"

namespace accelstat {

// One descriptor's view of a client, which has an id.
struct Sighting {
  std::shared_ptr<const HostProcess> process;
  Fdinfo info;
};

using DrmState = accel::state::Drm;

class ClientTally {
 public:
  // `unread` are the processes that may hold clients besides those sighted.
  void Charge(const std::vector<Sighting>& sightings, const std::set<pid_t>& unread, bool first,
              uint64_t now_ns, DrmState& state, Report& report);
  void set_wraps(bool wraps) { wraps_ = wraps; }
  // The device's clocks may stop while it sleeps.
  void NoteSleep() { clocks_.clear(); }

  // Whether any client has had a counter of time, and whether one was of cycles only.
  bool gives_time() const { return gives_time_; }
  bool from_cycles() const { return from_cycles_; }
  // Why the last Charge left a counter out, or empty.
  const std::string& fault() const { return fault_; }

 private:
  using Holders = std::vector<const Sighting*>;
  struct EngineClock {
    uint64_t cycles = 0, at_ns = 0;
    std::optional<uint64_t> hz;
  };

  void NoteClocks(const std::vector<Sighting>& sightings, uint64_t now_ns);
  ProcessUse ChargeClient(uint64_t id, const Holders& holders, bool first, DrmState& state);
  // The growth of its busy time, in microseconds.
  uint64_t ChargeEngine(DrmState::Client& client, const std::string& name, const DrmEngine& engine,
                        bool uncharged, DrmState& state);
  bool IsPossible(uint64_t growth_ns, const std::string& engine);

  std::map<std::string, EngineClock> clocks_;
  std::string fault_;
  bool wraps_ = false, gives_time_ = false, from_cycles_ = false;
};

}  // namespace accelstat
