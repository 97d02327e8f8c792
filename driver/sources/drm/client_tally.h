// Charges the clients of one device, each once, however many processes hold it.
//
// A client's time has two witnesses. The driver's counters decide while they can be read. The
// scheduler's events supply the rest: the end of a client, or all of it.
#pragma once

#include "driver/report/report.h"
#include "driver/sources/drm/client_owner.h"
#include "driver/sources/drm/quirks.h"

namespace accelstat {

// Events do not name fdinfo's engines, so their time is listed under this one.
inline constexpr char kSchedulerEngine[] = "(scheduler)";

class ClientTally {
 public:
  void Charge(const Clients& clients, bool first, uint64_t now_ns, DrmState& state, Report& report);
  void set_quirks(const DriverQuirks& quirks) { quirks_ = quirks; }
  // The device's clocks may stop while it sleeps.
  void NoteSleep() { clocks_.clear(); }

  // Whether any client has had a counter of time, and whether one was of cycles only.
  bool gives_time() const { return gives_time_; }
  bool from_cycles() const { return from_cycles_; }
  // Whether any time has been charged by the events.
  bool from_events() const { return from_events_; }
  // Whether the device's work goes through the kernel's scheduler, once a client has shown that.
  std::optional<bool> uses_scheduler() const { return uses_scheduler_; }
  // Why the last Charge left a counter out, or empty.
  const std::string& fault() const { return fault_; }

 private:
  struct EngineClock {
    uint64_t cycles = 0, at_ns = 0;
    std::optional<uint64_t> hz;
  };
  // What is known of a client only to this daemon, since events begin again with each.
  struct Memo {
    ClientOwner owner;
    uint64_t covered_us = 0;    // How much of the events' time has been charged, in either way.
    uint64_t memory_bytes = 0;  // As it was last read.
    uint64_t done_us = 0;       // The events' time at the last reading.
  };
  struct Witnesses {
    std::vector<const Sighting*> holders;
    const TracedClient* traced = nullptr;
  };

  void NoteClocks(const std::vector<Sighting>& sightings);
  // Nothing for a client that is a monitor's, or is only kept for others.
  std::optional<Hold> HoldOf(const ProcessUse& use, const Witnesses& witnesses,
                             const Clients& clients, bool was_open,
                             const DrmState::Client& client) const;
  ProcessUse ChargeClient(uint64_t id, const Witnesses& witnesses, bool first, DrmState& state);
  // Returns whether the counters have told the client's time.
  bool ChargeCounters(Holders holders, bool uncharged, DrmState::Client& client, DrmState& state,
                      ProcessUse& use);
  // The growth of its busy time in microseconds, or nothing if that cannot be told yet.
  std::optional<uint64_t> ChargeEngine(DrmState::Client& client, const std::string& name,
                                       const DrmEngine& engine, bool uncharged, DrmState& state);
  bool IsPossible(uint64_t growth_ns, const std::string& engine);

  DriverQuirks quirks_;
  std::map<std::string, EngineClock> clocks_;
  std::map<uint64_t, Memo> memos_;
  std::string fault_;
  std::optional<bool> uses_scheduler_;
  bool gives_time_ = false, from_cycles_ = false, from_events_ = false;
};

}  // namespace accelstat
