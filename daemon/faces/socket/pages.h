// Long replies, cut into pages as the client takes them. All pages show the moment of the call, so
// the uid's budget pays for that state until the last is made. An error means that it cannot.
#pragma once

#include "daemon/faces/socket/connection.h"
#include "driver/device/device.h"

namespace accelstat {

// Answers requests for snapshots of one device. Those of a single page are the most often asked
// for, and their totals are serialized once for each state, not once for each request.
class SnapshotCache {
 public:
  absl::Status Send(Connection& connection, uint64_t id, const Device& device, bool omit_uids);

 private:
  struct Entry {
    std::optional<uint64_t> reports_seen;
    std::string totals;
  };
  std::array<Entry, 2> entries_;  // With and without the uids.
};

using Pages = absl::StatusOr<Connection::Pager>;

Pages SnapshotPages(const Peer& peer, const Device& device, bool omit_uids,
                    uint64_t dropped_updates = 0);
Pages MemoryPages(Budget& budget, const DeviceMemory& memory,
                  const accel::v1::MemoryViewRequest& request, Viewer viewer);
Pages TextPages(Budget& budget, std::shared_ptr<const std::string> text, bool stale);
Pages ProcessPages(Budget& budget, accel::v1::ProcessList list);
// One page, however long, since clients take a job to be whole.
Connection::Pager JobPage(Budget& budget, uint64_t job, Jobs::Ended ended);

}  // namespace accelstat
