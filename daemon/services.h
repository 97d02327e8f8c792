#pragma once

#include <spdlog/spdlog.h>

#include <vector>

#include "daemon/bills/scope.h"
#include "daemon/faces/file_face.h"
#include "daemon/faces/long_texts.h"
#include "daemon/faces/mapped/publisher.h"
#include "daemon/faces/socket/dump_writer.h"
#include "daemon/faces/socket/pages.h"
#include "daemon/identity/peer.h"
#include "daemon/identity/peer_processes.h"
#include "daemon/identity/turns.h"
#include "daemon/loop.h"
#include "daemon/store/label_spool.h"
#include "daemon/store/live/store.h"
#include "driver/device/device.h"

namespace accelstat {

// What the daemon offers its interfaces.
struct Services {
  Loop& loop;
  Admins admins;
  Budgets& budgets;
  Procfs procfs;
  std::vector<Device*> devices;  // It grows when a real device appears.
  std::function<std::vector<std::string>()> fruitless_searches;
  Store* store = nullptr;
  std::optional<int64_t> clock_start;  // As in DeviceOptions.
  FileFace* files = nullptr;
  std::string mount;  // Where the files are, if there are any.
  bool plain_files = false;
  std::string socket;
  std::optional<std::string> fleet_problem;  // As in a DeviceList.
  std::string gpu_folder;                    // Empty without --gpu.

  absl::Status Label(accel::v1::LabelRequest request) const {
    if (const std::optional<int64_t> date = SimulatedDate()) {
      request.set_unix_us(*date * kUsPerSecond);
    } else if (request.unix_us() <= 0) {
      request.set_unix_us(UnixUs());
    }
    absl::Status status = store->Label(request);
    // A hook's errors reach nobody.
    if (absl::IsNotFound(status)) spdlog::warn("{}: {}", request.job(), Message(status));
    return status;
  }
  void TakeSpooledLabels() const {
    DrainLabels(socket, [this](const accel::v1::LabelRequest& request) {
      Label(request).IgnoreError();
      return true;
    });
  }
  // Every device that the state knows, as it is now.
  BillScope AllDevices() const {
    const DeviceRecords records = store->records();
    std::map<uint32_t, bool> answering;
    std::set<std::pair<uint32_t, Account>> holding;
    for (const auto& [slot, record] : records) {
      if (!record.about().served()) continue;
      const Device& device = *devices[record.about().index()];
      answering[slot] = !device.source().state().trouble && !device.condition().failed;
      for (const auto& [account, bytes] : device.holds().holding()) holding.emplace(slot, account);
    }
    BillScope scope =
        BillScope::Of(records, SimulatedDate().value_or(std::time(nullptr)), answering);
    scope.holding = std::move(holding);
    return scope;
  }
  // With --clock: the date of the device that has come furthest.
  std::optional<int64_t> SimulatedDate() const {
    if (!clock_start) return std::nullopt;
    uint64_t furthest_ns = 0;
    for (const Device* device : devices) {
      furthest_ns = std::max(furthest_ns, device->condition().simulated_ns);
    }
    return *clock_start + static_cast<int64_t>(furthest_ns / 1'000'000'000);
  }

  mutable Turns turns{loop};
  // Bills and backups take turns on it, a page each. It starts with the first of them.
  mutable std::optional<BlockingThread> history_reader;
  mutable PeerProcesses peer_processes{loop, procfs};
  mutable LongTexts long_texts{loop, turns};
  mutable std::map<uint32_t, std::weak_ptr<Publisher>> publishers;  // By device.
  mutable std::map<uint32_t, SnapshotCache> snapshots;
  std::shared_ptr<ClientThreads> client_threads = std::make_shared<ClientThreads>(loop);
};

}  // namespace accelstat
