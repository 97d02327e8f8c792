#include "daemon/socket/session.h"

#include "daemon/socket/pages.h"
#include "driver/snapshot.h"

namespace accelstat {

void Session::Handle(const Request& request) {
  const absl::Status status = Dispatch(request);
  if (!status.ok()) connection_.Send(StatusResponse(request.id(), status));
}

bool Session::expecting() const {
  return open_calls_ > 0 || !pages_.empty() || !watches_.empty() ||
         std::any_of(recordings_.begin(), recordings_.end(),
                     [](const auto& entry) { return !entry.second->finished(); });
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
                  services_.snapshots[device.index()].Send(connection_, id, device, omit_uids);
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
    case Request::kInject:
      return Inject(request, device);
    case Request::kHistory:
      return QueryHistory(request);
    case Request::kRecord:
      return StartRecording(request, device);
    case Request::kStopRecord:
      return StopRecording(request);
    case Request::kMap:
      return Map(request.id(), device);
    case Request::kMemoryView:
      return ViewMemory(request, device);
    case Request::kResetPeak:
      ACCEL_TRY(connection_.peer().RequireAdmin("reset a peak"));
      ACCEL_TRY(device.memory().ResetPeak(request.reset_peak().type()));
      return Done(request.id());
    case Request::kSetProbes:
      return SetProbes(request, device);
    case Request::kWaitJob:
      return WaitForJob(request, device);
    case Request::CALL_NOT_SET:
      return absl::UnimplementedError("the request has no call that this daemon knows");
    default:
      break;
  }
  accel::v1::Response response;
  response.set_id(request.id());
  ACCEL_TRY(contexts_.Call(request, device, response));
  connection_.Send(response);
  return absl::OkStatus();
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

absl::StatusOr<Session::Reply> Session::ReplyLater() {
  if (open_calls_ == kMaxOpenCalls) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "this connection has {} calls open; wait for one to end", kMaxOpenCalls);
  }
  ++open_calls_;
  return [this, weak = connection_.weak_from_this(),
          alive = weak_from_this()](const accel::v1::Response& response) {
    const std::shared_ptr<Connection> connection = weak.lock();
    if (!connection || alive.expired()) return;
    --open_calls_;
    connection->Send(response);
  };
}

absl::StatusOr<Device::Done> Session::StatusLater(uint64_t id) {
  ACCEL_ASSIGN(Reply reply, ReplyLater());
  return [id, reply = std::move(reply)](const absl::Status& status) {
    reply(StatusResponse(id, status));
  };
}

absl::Status Session::Done(uint64_t id) {
  connection_.Send(StatusResponse(id, absl::OkStatus()));
  return absl::OkStatus();
}

absl::Status Session::ListDevices(uint64_t id) {
  const auto answer = InOrder([this, id] {
    accel::v1::Response response;
    response.set_id(id);
    for (const Device* device : services_.devices) {
      DescribeDevice(*device, *response.mutable_devices()->add_devices());
    }
    // A path that is not UTF-8 would make the whole message unreadable.
    response.mutable_devices()->set_mount(Printable(services_.mount));

    response.mutable_devices()->set_store_problem(Printable(services_.store->problem()));
    connection_.Send(response);
  });
  RefreshAll(services_.devices, Freshness::kMaxAge, answer);
  return absl::OkStatus();
}

absl::Status Session::Get(const Request& request, Device& device) {
  ACCEL_ASSIGN(const Attribute* file, FindAttribute(device.attributes(), request.get().name()));
  WhenFresh(device, file->freshness, [this, &device, file, id = request.id()] {
    connection_.SendPages(
        id, TextPages(file->Text(connection_.peer().viewer()), device.health().stale));
  });
  return absl::OkStatus();
}

absl::Status Session::Clear(const Request& request, Device& device) {
  ACCEL_ASSIGN(const Attribute* file, FindAttribute(device.attributes(), request.clear().name()));
  ACCEL_TRY(connection_.peer().RequireAdmin("clear a file"));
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
  return Done(request.id());
}

absl::Status Session::Advance(const Request& request, Device& device) {
  ACCEL_TRY(connection_.peer().RequireAdmin("step time"));
  ACCEL_ASSIGN(Device::Done reply, StatusLater(request.id()));
  device.Advance(request.advance().time_ns(), std::move(reply));
  return absl::OkStatus();
}

absl::Status Session::Wait(const Request& request, Device& device) {
  ACCEL_ASSIGN(Device::Done reply, StatusLater(request.id()));
  device.WaitForEnd(weak_from_this(), std::move(reply));
  return absl::OkStatus();
}

absl::Status Session::Inject(const Request& request, Device& device) {
  ACCEL_TRY(connection_.peer().RequireAdmin("inject faults"));
  ACCEL_ASSIGN(const Fault fault, ParseFault(request.inject().fault()));
  ACCEL_ASSIGN(Device::Done reply, StatusLater(request.id()));
  device.Inject(fault, request.inject().time_ns(), std::move(reply));
  return absl::OkStatus();
}

absl::Status Session::QueryHistory(const Request& request) {
  const auto result = std::make_shared<absl::StatusOr<accel::v1::History>>();
  const auto answer = InOrder([this, result, id = request.id()] {
    result->ok() ? connection_.SendPages(id, HistoryPages(std::move(**result)))
                 : connection_.Send(StatusResponse(id, result->status()));
  });
  RefreshAll(services_.devices, Freshness::kMaxAge,
             [store = services_.store, request, result, answer] {
               store->Query(request.device(), request.history(),
                            [result, answer](absl::StatusOr<accel::v1::History> history) {
                              *result = std::move(history);
                              answer();
                            });
             });
  return absl::OkStatus();
}

absl::Status Session::StartRecording(const Request& request, Device& device) {
  ACCEL_TRY(connection_.peer().RequireAdmin("record"));
  std::erase_if(recordings_, [](const auto& entry) { return entry.second->finished(); });
  if (recordings_.size() == kMaxWatches || recordings_.contains(request.id())) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "a connection may have {} recordings, each with an id of its own", kMaxWatches);
  }
  ACCEL_ASSIGN(recordings_[request.id()],
               RecordStream::Start(services_.loop, connection_, device, request));
  return absl::OkStatus();
}

absl::Status Session::StopRecording(const Request& request) {
  const auto found = recordings_.find(request.stop_record().record_id());
  if (found == recordings_.end()) return absl::NotFoundError("there is no such recording");
  found->second->Finish();
  return Done(request.id());
}

absl::Status Session::Map(uint64_t id, Device& device) {
  std::shared_ptr<Publisher> page = services_.publishers[device.index()].lock();
  if (!page) {
    ACCEL_ASSIGN(page, Publisher::Create(services_.loop, device));
    services_.publishers[device.index()] = page;
  }
  pages_[device.index()] = page;
  WhenFresh(device, Freshness::kMaxAge, [this, id, page] {
    const absl::Status sent = connection_.SendWithDescriptor(StatusResponse(id, {}), page->fd());
    if (!sent.ok()) connection_.Send(StatusResponse(id, sent));
  });
  return absl::OkStatus();
}

absl::Status Session::ViewMemory(const Request& request, Device& device) {
  // The firmware tells of its tenants' buffers before it answers.
  WhenFresh(device, Freshness::kMaxAge,
            [this, &device, id = request.id(), asked = request.memory_view()] {
              auto pages = MemoryPages(device.memory(), asked, connection_.peer().viewer());
              pages.ok() ? connection_.SendPages(id, *std::move(pages))
                         : connection_.Send(StatusResponse(id, pages.status()));
            });
  return absl::OkStatus();
}

absl::Status Session::SetProbes(const Request& request, Device& device) {
  ACCEL_ASSIGN(Context * context, contexts_.Find(device, request.context()));
  if (!request.set_probes().dump()) {
    ACCEL_TRY(device.contexts().SetProbes(*context, request.set_probes(), nullptr));
    return Done(request.id());
  }
  const std::shared_ptr<DumpWriter> dump = std::move(dump_);
  if (!dump) {
    return Invalid("no descriptor came for the dump");
  }
  const auto opened = std::make_shared<absl::Status>();
  const auto answer = InOrder([this, &device, request, dump, opened] {
    const auto sink = [dump](std::vector<uint64_t> values, DumpWriter::Done done) {
      dump->Write(std::move(values), std::move(done));
    };
    // Found again: the connection may have closed meanwhile.
    const absl::StatusOr<Context*> still = contexts_.Find(device, request.context());
    opened->Update(still.status());
    if (opened->ok()) *opened = device.contexts().SetProbes(**still, request.set_probes(), sink);
    connection_.Send(StatusResponse(request.id(), *opened));
  });
  dump->Open(services_.mount, request.context(), request.set_probes(),
             [opened, answer](const absl::Status& status) {
               *opened = status;
               answer();
             });
  return absl::OkStatus();
}

absl::Status Session::WaitForJob(const Request& request, Device& device) {
  ACCEL_ASSIGN(const Context* context, contexts_.Find(device, request.context()));
  ACCEL_ASSIGN(Reply reply, ReplyLater());
  device.contexts().jobs().Wait(
      *context, request.wait_job().job(),
      [id = request.id(), reply = std::move(reply)](const Jobs::Result& result) {
        accel::v1::Response response = StatusResponse(id, result.status());
        if (result.ok()) *response.mutable_job() = *result;
        reply(response);
      });
  return absl::OkStatus();
}

}  // namespace accelstat
