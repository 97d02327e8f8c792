// Long replies, cut into pages as the client takes them. All pages show the moment of the call.
#pragma once

#include "daemon/socket/connection.h"
#include "driver/device.h"

namespace accelstat {

Connection::Pager SnapshotPages(const Device& device, bool omit_uids, uint64_t dropped_updates = 0);
absl::StatusOr<Connection::Pager> MemoryPages(const DeviceMemory& memory,
                                              const accel::v1::MemoryViewRequest& request,
                                              Viewer viewer);
Connection::Pager HistoryPages(accel::v1::History history);
Connection::Pager TextPages(std::shared_ptr<const std::string> text, bool stale);

}  // namespace accelstat
