// Long replies, cut into pages as the client takes them. All pages show the moment of the call.
#pragma once

#include "daemon/socket/connection.h"
#include "driver/device.h"

namespace accelstat {

// Answers requests for snapshots of one device. Those of a single page are the most often asked
// for, and their totals are serialized once for each state, not once for each request.
class SnapshotCache {
 public:
  void Send(Connection& connection, uint64_t id, const Device& device, bool omit_uids);

 private:
  struct Entry {
    std::optional<uint64_t> buffers_seen;
    std::string totals;
  };
  std::array<Entry, 2> entries_;  // With and without the uids.
};

Connection::Pager SnapshotPages(const Device& device, bool omit_uids, uint64_t dropped_updates = 0);
absl::StatusOr<Connection::Pager> MemoryPages(const DeviceMemory& memory,
                                              const accel::v1::MemoryViewRequest& request,
                                              Viewer viewer);
Connection::Pager HistoryPages(accel::v1::History history);
Connection::Pager TextPages(std::shared_ptr<const std::string> text, bool stale);

}  // namespace accelstat
