// The calls about who has used the devices: the history, its backup, and the processes.
#include "daemon/faces/socket/pages.h"
#include "daemon/faces/socket/session.h"
#include "daemon/store/calendar.h"
#include "driver/device/snapshot.h"

namespace accelstat {

absl::Status Session::QueryHistory(const Request& request) {
  if (services_.devices.empty() && !request.history().all_devices()) return NoSuchDevice(0);
  // The request waits its turn, so it must not be large.
  ACCEL_TRY(Calendar::Of(request.history()).status());
  if (request.history().job().size() > kMaxJobBytes) {
    return Invalid("a job's name has at most {} bytes", kMaxJobBytes);
  }
  struct Query {
    Lease lease;
    absl::StatusOr<accel::v1::History> result;
  };
  const auto query = std::make_shared<Query>();
  ACCEL_ASSIGN(query->lease, connection_.budget().Take({.item = Item::kQuery}));
  const auto answer = InOrder(request.id(), [this, query, id = request.id()] {
    Query ended = std::move(*query);
    ACCEL_TRY(ended.result.status());
    return SendPages(id, HistoryPages(connection_.budget(), *std::move(ended.result)));
  });
  RefreshAll(services_.devices, Freshness::kMaxAge,
             [store = services_.store, request, query, answer] {
               store->Query(request.device(), request.history(),
                            [query, answer](absl::StatusOr<accel::v1::History> history) {
                              query->result = std::move(history);
                              answer();
                            });
             });
  return absl::OkStatus();
}

// A state can be larger than a budget. So an admin may have one on its way, whatever its size.
absl::Status Session::Backup(const Request& request) {
  struct Copy {
    Lease lease;
    absl::StatusOr<std::string> image;
  };
  const auto copy = std::make_shared<Copy>();
  ACCEL_ASSIGN(copy->lease, connection_.budget().Take({.item = Item::kQuery}));
  const auto answer = InOrder(request.id(), [this, copy, id = request.id()] {
    const auto sent = std::make_shared<const Copy>(std::move(*copy));
    ACCEL_TRY(sent->image.status());
    return SendPages(id, UnpaidTextPages({sent, &*sent->image}));
  });
  RefreshAll(services_.devices, Freshness::kNow, [store = services_.store, copy, answer] {
    store->Backup([copy, answer](absl::StatusOr<std::string> image) {
      copy->image = std::move(image);
      answer();
    });
  });
  return absl::OkStatus();
}

absl::Status Session::ViewProcesses(const Request& request, Device& device) {
  const bool follow = request.processes().follow();
  // A peer in another pid namespace has no pid here.
  if (follow && device.info().tells_processes && connection_.peer().pid != 0 &&
      !families_.contains(device.index())) {
    ACCEL_ASSIGN(Lease lease, connection_.budget().Take({price::kOpenCall}));
    families_[device.index()] = {device.processes().Follow(connection_.peer().pid),
                                 std::move(lease)};
  }
  // A slow source is waited for, since it says when it has hung.
  const Freshness after_now = device.info().may_be_slow ? Freshness::kExact : Freshness::kNow;
  return WhenFresh(
      request, follow ? after_now : Freshness::kMaxAge, [this, &device, follow, id = request.id()] {
        accel::v1::ProcessList list = ListProcesses(device, connection_.peer().viewer());
        const auto family = families_.find(device.index());
        if (follow && family != families_.end()) {
          list.set_followed_us(family->second.first->time_us);
        }
        return SendPages(id, ProcessPages(connection_.budget(), std::move(list)));
      });
}

}  // namespace accelstat
