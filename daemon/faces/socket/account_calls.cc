// The calls about who has used the devices: the history, its labels and backup, and the processes.
#include "daemon/bills/bill.h"
#include "daemon/bills/state_books.h"
#include "daemon/faces/socket/page_stream.h"
#include "daemon/faces/socket/pages.h"
#include "daemon/faces/socket/session.h"
#include "driver/device/snapshot.h"

namespace accelstat {

namespace {

absl::StatusOr<BillScope> ScopeOf(const Services& services, const accel::v1::Request& request) {
  const bool serves_simulated = std::ranges::any_of(
      services.devices, [](const Device* one) { return one->info().id.empty(); });
  BillScope scope = services.AllDevices();
  ACCEL_TRY(
      scope.Choose(request.history().all_devices() ? std::nullopt : std::optional(request.device()),
                   request.history().device_id(), !serves_simulated));
  return scope;
}

}  // namespace

absl::Status Session::StreamHistory(uint64_t id, bool is_backup, StartStream start) {
  if (!services_.history_reader) {
    services_.history_reader.emplace(services_.loop, std::chrono::seconds(3), [] {});
  }
  ACCEL_ASSIGN(Lease lease, connection_.budget().Take({price::kQuery}));
  const auto stream =
      std::make_shared<PageStream>(*services_.history_reader, connection_, id, std::move(lease));
  const auto settled = [stream, start = std::move(start),
                        alive = connection_.shared_from_this()](const absl::Status& status) {
    absl::StatusOr<PageStream::MakePage> make = status.ok() ? start() : status;
    make.ok() ? stream->Start(*std::move(make)) : stream->Fail(make.status());
  };
  services_.TakeSpooledLabels();
  RefreshAll(services_.devices, is_backup ? Freshness::kNow : Freshness::kMaxAge,
             [store = services_.store, is_backup, settled] { store->Settle(is_backup, settled); });
  return absl::OkStatus();
}

absl::Status Session::QueryHistory(const Request& request) {
  if (services_.devices.empty() && !request.history().all_devices()) return NoSuchDevice(0);
  ACCEL_TRY(Bill::Check(request.history()));
  const auto start = [&services = services_, request,
                      viewer =
                          connection_.peer().viewer()]() -> absl::StatusOr<PageStream::MakePage> {
    ACCEL_ASSIGN(BillScope scope, ScopeOf(services, request));
    auto books = std::make_unique<StateBooks>(services.store->history(), std::move(scope),
                                              request.history(), viewer);
    return [bill = std::make_shared<Bill>(std::move(books), request.history())](
               accel::v1::Response& page) { return bill->NextPage(*page.mutable_history()); };
  };
  return StreamHistory(request.id(), false, start);
}

absl::Status Session::Label(const Request& request) {
  ACCEL_ASSIGN(CallEnd end, OpenCall());
  services_.TakeSpooledLabels();
  const auto reply = [end, id = request.id(),
                      labelled = services_.Label(request.label())](const absl::Status& saved) {
    if (const auto connection = end())
      connection->Send(StatusResponse(id, labelled.ok() ? saved : labelled));
  };
  // Simulated time has no dates of its own, so a report must mark where the change falls in it.
  std::vector<Device*> simulated = services_.devices;
  std::erase_if(simulated, [](const Device* device) { return !device->info().id.empty(); });
  RefreshAll(simulated, Freshness::kNow,
             [store = services_.store, reply] { store->Settle(false, reply); });
  return absl::OkStatus();
}

absl::Status Session::Backup(const Request& request) {
  const auto make = [history = services_.store->history(), pieces = History::Pieces(),
                     recover = request.backup().recover()](
                        accel::v1::Response& page) mutable -> absl::StatusOr<bool> {
    if (!pieces) {
      ACCEL_ASSIGN(pieces, history->Backup(recover));
    }
    ACCEL_ASSIGN(*page.mutable_file()->mutable_text(), pieces());
    return !page.file().text().empty();
  };
  return StreamHistory(request.id(), true, [make] { return PageStream::MakePage(make); });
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
          list.set_followed_peak_memory_bytes(family->second.first->peak_memory_bytes);
          list.set_followed_work_runs(family->second.first->left_work);
        }
        return SendPages(id, ProcessPages(connection_.budget(), std::move(list)));
      });
}

}  // namespace accelstat
