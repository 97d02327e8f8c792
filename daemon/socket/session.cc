#include "daemon/socket/session.h"

#include "daemon/socket/pages.h"
#include "driver/snapshot.h"

namespace accelstat {

void Session::Handle(const Request& request) {
  const absl::Status status = Dispatch(request);
  if (!status.ok()) connection_.Send(StatusResponse(request.id(), status));
}

absl::Status Session::Dispatch(const Request& request) {
  if (request.device() >= services_.devices.size()) {
    return Error(absl::StatusCode::kNotFound, "there is no device {}; the last is {}",
                 request.device(), services_.devices.size() - 1);
  }
  Device& device = *services_.devices[request.device()];
  switch (request.call_case()) {
    case Request::kDevices:
      return ListDevices(request.id());
    case Request::kSnapshot:
      WhenFresh(device, Freshness::kMaxAge,
                [this, &device, id = request.id(), omit_uids = request.snapshot().omit_uids()] {
                  connection_.SendPages(id, SnapshotPages(device, omit_uids));
                });
      return absl::OkStatus();
    case Request::kGet:
      return Get(request, device);
    case Request::kClear:
      return Clear(request, device);
    case Request::kWatch:
      return StartWatch(request, device);
    case Request::kUnwatch:
      return StopWatch(request);
    case Request::kAdvance:
      return Advance(request, device);
    case Request::kWait:
      return Wait(request, device);
    case Request::CALL_NOT_SET:
      break;
  }
  return absl::UnimplementedError("the request has no call that this daemon knows");
}

std::function<void()> Session::InOrder(std::function<void()> answer) {
  connection_.Pause();
  return [keep = shared_from_this(), connection = connection_.shared_from_this(),
          answer = std::move(answer)] {
    answer();
    connection->Resume();
  };
}

void Session::WhenFresh(Device& device, Freshness freshness, std::function<void()> answer) {
  if (device.CanAnswer(freshness)) return answer();
  device.Refresh(freshness, [go = InOrder(std::move(answer))](const absl::Status&) { go(); });
}

absl::StatusOr<Device::Done> Session::ReplyLater(uint64_t id) {
  if (open_calls_ == kMaxOpenCalls) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "this connection has {} calls open; wait for one to end", kMaxOpenCalls);
  }
  ++open_calls_;
  return [this, id, weak = connection_.weak_from_this(),
          alive = weak_from_this()](const absl::Status& status) {
    const std::shared_ptr<Connection> connection = weak.lock();
    if (!connection || alive.expired()) return;
    --open_calls_;
    connection->Send(StatusResponse(id, status));
  };
}

absl::Status Session::RequireAdmin(std::string_view action) const {
  if (connection_.peer().admin) return absl::OkStatus();
  return Error(absl::StatusCode::kPermissionDenied,
               "uid {} may not {}; that is for root, the daemon's user and its --admin-group",
               connection_.peer().uid, action);
}

absl::Status Session::ListDevices(uint64_t id) {
  const auto answer = InOrder([this, id] {
    accel::v1::Response response;
    response.set_id(id);
    for (const Device* device : services_.devices) {
      DescribeDevice(*device, *response.mutable_devices()->add_devices());
    }
    connection_.Send(response);
  });
  RefreshAll(services_.devices, Freshness::kMaxAge, answer);
  return absl::OkStatus();
}

absl::Status Session::Get(const Request& request, Device& device) {
  ACCEL_ASSIGN(const Attribute* file, FindAttribute(device.attributes(), request.get().name()));
  WhenFresh(device, file->freshness, [this, &device, file, id = request.id()] {
    connection_.SendPages(id, TextPages(file->Text(), device.health().stale));
  });
  return absl::OkStatus();
}

absl::Status Session::Clear(const Request& request, Device& device) {
  ACCEL_ASSIGN(const Attribute* file, FindAttribute(device.attributes(), request.clear().name()));
  ACCEL_TRY(RequireAdmin("clear a file"));
  if (!file->clear) return Invalid("{} is read-only", file->path);
  device.Clear(*file,
               InOrder([this, id = request.id()] { connection_.Send(StatusResponse(id, {})); }));
  return absl::OkStatus();
}

absl::Status Session::StartWatch(const Request& request, Device& device) {
  if (watches_.size() == kMaxWatches) {
    return Error(absl::StatusCode::kResourceExhausted, "a connection may have {} watches",
                 kMaxWatches);
  }
  std::shared_ptr<Watch>& watch = watches_[request.id()];
  if (watch) return Error(absl::StatusCode::kAlreadyExists, "watch {} is running", request.id());
  watch = std::make_shared<Watch>(services_.loop, connection_, device, request);
  watch->Look();
  return absl::OkStatus();
}

absl::Status Session::StopWatch(const Request& request) {
  if (watches_.erase(request.unwatch().watch_id()) == 0) {
    return Error(absl::StatusCode::kNotFound, "there is no watch {}", request.unwatch().watch_id());
  }
  connection_.Send(StatusResponse(request.id(), {}));
  return absl::OkStatus();
}

absl::Status Session::Advance(const Request& request, Device& device) {
  ACCEL_TRY(RequireAdmin("step time"));
  ACCEL_ASSIGN(Device::Done reply, ReplyLater(request.id()));
  device.Advance(request.advance().time_ns(), std::move(reply));
  return absl::OkStatus();
}

absl::Status Session::Wait(const Request& request, Device& device) {
  ACCEL_ASSIGN(Device::Done reply, ReplyLater(request.id()));
  device.WaitForEnd(weak_from_this(), std::move(reply));
  return absl::OkStatus();
}

}  // namespace accelstat
