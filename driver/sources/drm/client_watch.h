// Finds the clients of one device and reads their fdinfo. With kernel events it is told where they
// are. Without, it scans procfs, and glances at working clients so as to miss little of their end.
#pragma once

#include "driver/sources/drm/clients.h"
#include "driver/sources/drm/descriptor_scan.h"
#include "driver/sources/hardware/reader.h"

namespace accelstat {

// Of one uid's descriptors of a device, a reading takes this many. The rest take turns.
inline constexpr size_t kDescriptorsOfUidInReading = 1024;

class ClientWatch {
 public:
  ClientWatch(const HostRoots& host, std::shared_ptr<DescriptorScan> scan,
              Clock::duration scan_interval)
      : now_(host.now),
        events_(host.events),
        scan_(std::move(scan)),
        scan_interval_(scan_interval),
        processes_(host.procfs) {}

  // Begins a reading. Returns whether a client is new or has been used since the last one.
  absl::StatusOr<bool> Locate(const DrmDevice& device);
  // Ends it. Without `fdinfo`, nothing is read that could wake the device.
  Clients Read(bool fdinfo);
  // In place of both, for a device that has gone.
  Clients ReadLast();
  // Whether kernel events have been lost since the last call.
  bool TakeLoss() { return std::exchange(has_loss_, false); }

  void Glance(bool opened);
  bool WantsGlance() const;

  // OK if kernel events tell of this device's clients, or else why not.
  absl::Status traced() const;
  const std::set<pid_t>& holders() const { return holders_; }
  bool has_had_clients() const { return has_had_clients_; }
  void Explain(std::vector<std::string>& notes) const;

 private:
  using PlaceKey = std::pair<std::string, std::string>;  // A descriptor's folder and number.
  struct Place {
    HeldNode node;
    std::pair<uint64_t, uint64_t> seen;  // Its client's id, and the sum of its counters of time.
    uint64_t worked_at_ns = 0;           // When it was new, or was last seen to work.
    uint64_t turn = 0;
    bool was_silent = false;
  };

  absl::Status FindPlaces(Clock::duration scan_age);
  void RefreshTraced();
  bool Works(const Place& place) const;
  // The places whose turn it is: `most` of each uid, and with `working` only such.
  std::vector<Place*> Choose(bool working, size_t most);
  absl::StatusOr<Sighting> Sight(Place& place, const std::shared_ptr<const HostProcess>& process);
  // Returns the processes whose descriptors it has not all read.
  std::set<pid_t> SightAll(Clients& clients);
  void NoteOutOfSight();

  const HostClock now_;
  const std::shared_ptr<KernelEvents> events_;
  const std::shared_ptr<DescriptorScan> scan_;
  const Clock::duration scan_interval_;
  ProcessCache processes_;

  DrmDevice device_;
  std::set<dev_t> nodes_;
  std::shared_ptr<const ScanResult> scanned_ = std::make_shared<ScanResult>();
  std::map<PlaceKey, Place> places_;
  std::set<PlaceKey> left_;  // Those of `scanned_` that have been closed since.
  std::set<pid_t> holders_;
  TracedClients traced_;
  std::map<uint64_t, Sighting> latest_;   // Since the last reading, by client id.
  std::map<uint64_t, int> out_of_sight_;  // For how many readings, by client id.

  uint64_t turns_ = 0, lost_ = 0, located_at_ns_ = 0, look_until_ns_ = 0;
  bool wants_scan_ = true, has_loss_ = false, rationed_ = false;
  bool has_had_clients_ = false, gives_no_ids_ = false;
  std::string fault_;
};

}  // namespace accelstat
