#include "daemon/faces/socket/session.h"

#include "daemon/faces/socket/pages.h"
#include "driver/device/snapshot.h"
#include "driver/stated/stated_uses.h"
#include "proto/abi/probe.h"
#include "proto/base/file.h"
#include "proto/formats/dump_json.h"

namespace accelstat {
namespace {

// A dump's thread keeps the probes, and makes the JSON of one run at a time from them.
uint64_t DumpBytes(const accel::v1::SetProbesRequest& request) {
  uint64_t values = 0;
  for (const accel::v1::Probe& probe : request.probes()) {
    for (const accel::v1::ProbeAction& action : probe.actions()) values += SlotsOf(action);
  }
  return 2 * request.SpaceUsedLong() + 8 * request.ByteSizeLong() +
         price::kDumpedValue * std::min<uint64_t>(values, probe::kMaxSlots);
}

// Calls `done` once the files show the device as it is now. It may outlive the session.
void WhenShown(const Services& services, Device& device, Freshness freshness, OnDone done) {
  if (services.files == nullptr) return done(absl::OkStatus());
  services.files->CatchUp(device, freshness, [done = std::move(done)](const absl::Status& status) {
    done(At("it is done, but the files do not show it", status));
  });
}

}  // namespace

bool Session::expecting() const {
  return open_calls_ > 0 || !pages_.empty() || !watches_.empty() ||
         std::any_of(recordings_.begin(), recordings_.end(),
                     [](const auto& entry) { return !entry.second->finished(); });
}

absl::Status Session::Snapshot(const Request& request, Device& device) {
  return WhenFresh(request, Freshness::kMaxAge,
                   [this, &device, id = request.id(), omit = request.snapshot().omit_uids()] {
                     return services_.snapshots[device.index()].Send(connection_, id, device, omit);
                   });
}

absl::Status Session::ResetPeak(const Request& request, Device& device) {
  ACCEL_TRY(device.source().runtime()->memory.ResetPeak(request.reset_peak().type()));
  InOrderOnceShown(request.id(), device, [this, id = request.id()] { return Done(id); })();
  return absl::OkStatus();
}

absl::Status Session::OpenContext(const Request& request, Device& device) {
  const auto process = std::make_shared<HostProcess>();
  const auto open = InOrder(
      request.id(), [this, &device, process, id = request.id(), asked = request.open_context()] {
        accel::v1::Response response;
        response.set_id(id);
        ACCEL_ASSIGN(*response.mutable_context(), contexts_.Open(device, *process, asked));
        device.sampler().Refresh(Freshness::kNow,
                                 [](const absl::Status&) {});  // Its hold begins there.
        connection_.Send(response);
        return absl::OkStatus();
      });
  services_.peer_processes.Identify(connection_.peer(), [process, open](HostProcess identified) {
    *process = std::move(identified);
    open();
  });
  return absl::OkStatus();
}

absl::Status Session::OnContext(const Request& request, Device& device) {
  accel::v1::Response response;
  response.set_id(request.id());
  ACCEL_TRY(contexts_.Call(request, device, response));
  const auto send = [this, response] {
    connection_.Send(response);
    return absl::OkStatus();
  };
  // Jobs are shown when they end. Every other call changes the files of the memory.
  if (request.has_submit() || request.has_cancel_job()) return send();
  InOrderOnceShown(request.id(), device, send)();
  return absl::OkStatus();
}

std::function<void()> Session::InOrderOnceShown(uint64_t id, Device& device, Answer answer) {
  const auto shown = std::make_shared<absl::Status>();
  const auto go =
      InOrder(id, [shown, answer = std::move(answer)] { return shown->ok() ? answer() : *shown; });
  return [&services = services_, &device, shown, go] {
    WhenShown(services, device, Freshness::kAny, [shown, go](const absl::Status& status) {
      *shown = status;
      go();
    });
  };
}

std::function<void()> Session::InOrder(uint64_t id, Answer answer) {
  connection_.Pause();
  return [self = shared_from_this(), connection = connection_.shared_from_this(), id,
          answer = std::move(answer)] {
    connection->Resume([self, id, answer] {
      const absl::Status status = answer();
      if (!status.ok()) self->connection_.Send(StatusResponse(id, status));
    });
  };
}

absl::Status Session::WhenFresh(const Request& request, Freshness freshness, Answer answer) {
  Device& device = *services_.devices[request.device()];
  if (device.sampler().CanAnswer(freshness)) return answer();
  device.sampler().Refresh(
      freshness, [go = InOrder(request.id(), std::move(answer))](const absl::Status&) { go(); });
  return absl::OkStatus();
}

absl::StatusOr<Session::CallEnd> Session::OpenCall() {
  ACCEL_TRY(connection_.budget().Check({price::kOpenCall}));
  open_calls_lease_.SetBytes(++open_calls_ * price::kOpenCall);
  return [this, weak = connection_.weak_from_this(),
          alive = weak_from_this()]() -> std::shared_ptr<Connection> {
    std::shared_ptr<Connection> connection = weak.lock();
    if (!connection || alive.expired()) return nullptr;
    open_calls_lease_.SetBytes(--open_calls_ * price::kOpenCall);
    connection->budget().NoteChange();
    return connection;
  };
}

absl::StatusOr<OnDone> Session::StatusLater(uint64_t id, Device& device, Freshness freshness) {
  ACCEL_ASSIGN(CallEnd end, OpenCall());
  return [&services = services_, &device, freshness, id,
          end = std::move(end)](const absl::Status& status) {
    WhenShown(services, device, freshness, [id, end, status](const absl::Status& shown) {
      if (const auto connection = end())
        connection->Send(StatusResponse(id, status.ok() ? shown : status));
    });
  };
}

absl::Status Session::SendPages(uint64_t id, Pages pages) {
  ACCEL_ASSIGN(Connection::Pager pager, std::move(pages));
  connection_.SendPages(id, std::move(pager));
  return absl::OkStatus();
}

absl::Status Session::Done(uint64_t id) {
  connection_.Send(StatusResponse(id, absl::OkStatus()));
  return absl::OkStatus();
}

absl::Status Session::ListDevices(const Request& request) {
  const uint64_t id = request.id();
  const auto answer = InOrder(id, [this, id] {
    accel::v1::Response response;
    response.set_id(id);
    for (const Device* device : services_.devices) {
      accel::v1::Device& described = *response.mutable_devices()->add_devices();
      DescribeDevice(*device, described);
      const Chip& chip = device->ledger().chip();
      if (chip.stored != chip.name) described.set_chip_file(chip.stored);
    }
    // A path that is not UTF-8 would make the whole message unreadable.
    response.mutable_devices()->set_mount(Printable(services_.mount));
    response.mutable_devices()->set_plain_files(services_.plain_files);
    if (services_.fleet_problem)
      response.mutable_devices()->set_fleet_problem(*services_.fleet_problem);
    if (!services_.gpu_folder.empty()) {
      response.mutable_devices()->set_gpu_folder(Printable(services_.gpu_folder));
      response.mutable_devices()->set_nvml_folder(Printable(NvmlFolder()));
    }
    if (const std::optional<int64_t> date = services_.SimulatedDate())
      response.mutable_devices()->set_clock_unix_s(*date);
    response.mutable_devices()->set_store_problem(Printable(services_.store->problem()));
    for (const std::string& search : services_.fruitless_searches()) {
      response.mutable_devices()->add_searches(search);
    }
    for (const accel::v1::Recovery& recovery : services_.store->history()->recoveries()) {
      *response.mutable_devices()->add_recoveries() = recovery;
    }
    connection_.Send(response);
    return absl::OkStatus();
  });
  RefreshAll(services_.devices, Freshness::kMaxAge, answer);
  return absl::OkStatus();
}

absl::Status Session::Get(const Request& request, Device& device) {
  ACCEL_ASSIGN(const Attribute* file, FindAttribute(device.attributes(), request.get().name()));
  return WhenFresh(request, file->freshness, [this, &device, file, id = request.id()] {
    const auto send = [this, &device, id](const Text& text) {
      return SendPages(id, TextPages(connection_.budget(), text, device.health().stale));
    };
    if (!LongTexts::Needed(*file)) return send(file->Text(connection_.peer().viewer()));
    const auto made = std::make_shared<Text>();
    services_.long_texts.Render(
        *file, connection_.peer().budget,
        [made, go = InOrder(id, [send, made] { return send(*made); })](const Text& text, auto) {
          *made = text;
          go();
        });
    return absl::OkStatus();
  });
}

absl::Status Session::Clear(const Request& request, Device& device) {
  ACCEL_ASSIGN(const Attribute* file, FindAttribute(device.attributes(), request.clear().name()));
  if (!file->clear) return Invalid("{} is read-only", file->path);
  device.Clear(*file, InOrderOnceShown(request.id(), device,
                                       [this, id = request.id()] { return Done(id); }));
  return absl::OkStatus();
}

absl::Status Session::StartWatch(const Request& request, Device& device) {
  ACCEL_ASSIGN(Lease lease, connection_.budget().Take({price::kOpenCall}));
  std::shared_ptr<Watch>& watch = watches_[request.id()];
  if (watch) return Error(absl::StatusCode::kAlreadyExists, "watch {} is running", request.id());
  watch = std::make_shared<Watch>(services_.loop, connection_, device, request, std::move(lease));
  watch->Look();
  return absl::OkStatus();
}

absl::Status Session::StopWatch(const Request& request, Device&) {
  if (watches_.erase(request.unwatch().watch_id()) == 0) {
    return Error(absl::StatusCode::kNotFound, "there is no watch {}", request.unwatch().watch_id());
  }
  return Done(request.id());
}

absl::Status Session::Advance(const Request& request, Device& device) {
  ACCEL_ASSIGN(OnDone reply, StatusLater(request.id(), device));
  device.source().time()->Advance(request.advance().time_ns(), std::move(reply));
  return absl::OkStatus();
}

absl::Status Session::Wait(const Request& request, Device& device) {
  ACCEL_ASSIGN(OnDone reply, StatusLater(request.id(), device));
  device.source().time()->WaitForEnd(weak_from_this(), std::move(reply));
  return absl::OkStatus();
}

absl::Status Session::Inject(const Request& request, Device& device) {
  // The fault shows only when the firmware is next asked.
  ACCEL_ASSIGN(OnDone reply, StatusLater(request.id(), device, Freshness::kNow));
  device.source().faults()->Inject(request.inject(), std::move(reply));
  return absl::OkStatus();
}

absl::Status Session::Use(const Request& request, Device& device) {
  StatedUses& uses = *device.source().uses();
  const auto change = [&uses, request, uid = static_cast<int32_t>(connection_.peer().uid)] {
    if (request.has_end_use())
      return StatusResponse(request.id(), uses.End(request.end_use().id()));
    accel::v1::UseRequest use = request.use();
    if (!use.has_uid()) use.set_uid(uid);
    const absl::StatusOr<accel::v1::Use> added = uses.Add(use);
    accel::v1::Response response = StatusResponse(request.id(), added.status());
    if (added.ok()) *response.mutable_use() = *added;
    return response;
  };
  // A use that starts later changes nothing yet.
  if (request.use().start_ns() > 0 && device.condition().time_held) {
    connection_.Send(change());
    return absl::OkStatus();
  }
  const auto response = std::make_shared<accel::v1::Response>();
  const auto show = InOrderOnceShown(request.id(), device, [this, &uses, response] {
    if (const auto use = uses.active().find(response->use().id()); use != uses.active().end())
      response->mutable_use()->set_pid(use->second.process->pid);
    connection_.Send(*response);
    return absl::OkStatus();
  });
  // One report brings the device's time up to now, and the next has the change.
  device.Settle([&device, change, response, show](const absl::Status&) {
    *response = change();
    device.Settle([show](const absl::Status&) { show(); });
  });
  return absl::OkStatus();
}

absl::Status Session::StartRecording(const Request& request, Device& device) {
  std::erase_if(recordings_, [](const auto& entry) { return entry.second->finished(); });
  if (recordings_.contains(request.id())) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "recording {} is running; give each an id of its own", request.id());
  }
  ACCEL_ASSIGN(auto stream, RecordStream::Start(services_.loop, connection_, device, request));
  recordings_[request.id()] = std::move(stream);
  return absl::OkStatus();
}

absl::Status Session::StopRecording(const Request& request, Device&) {
  const auto found = recordings_.find(request.stop_record().record_id());
  if (found == recordings_.end()) return absl::NotFoundError("there is no such recording");
  found->second->Finish();
  return Done(request.id());
}

absl::Status Session::Map(const Request& request, Device& device) {
  std::shared_ptr<Publisher> page = services_.publishers[device.index()].lock();
  if (!page) {
    ACCEL_ASSIGN(page, Publisher::Create(services_.loop, device));
    services_.publishers[device.index()] = page;
  }
  pages_[device.index()] = page;
  return WhenFresh(request, Freshness::kMaxAge, [this, id = request.id(), page] {
    return connection_.SendWithDescriptor(StatusResponse(id, {}), page->fd());
  });
}

absl::Status Session::ViewMemory(const Request& request, Device& device) {
  // The firmware tells of its tenants' buffers before it answers.
  return WhenFresh(request, Freshness::kMaxAge,
                   [this, &device, id = request.id(), asked = request.memory_view()] {
                     return SendPages(
                         id, MemoryPages(connection_.budget(), device.source().runtime()->memory,
                                         asked, connection_.peer().viewer()));
                   });
}

absl::Status Session::SetProbes(const Request& request, Device& device) {
  const bool dumps = request.set_probes().dump();
  const std::shared_ptr<DumpWriter> dump = dumps ? connection_.TakeFile() : nullptr;
  ACCEL_ASSIGN(Context * context, contexts_.Find(device, request.context()));
  if (!dumps) {
    ACCEL_TRY(
        device.source().runtime()->contexts.SetProbes(*context, request.set_probes(), nullptr));
    return Done(request.id());
  }
  if (!dump) return Invalid("no descriptor came for the dump");
  // The thread can be stuck for longer than the context lasts, so its callbacks keep the leases.
  ACCEL_ASSIGN(Lease taken, connection_.budget().Take({DumpBytes(request.set_probes())}));
  const auto lease = std::make_shared<Lease>(std::move(taken));
  const auto sink = [dump, lease, budget = connection_.peer().budget](std::vector<uint64_t> values,
                                                                      DumpWriter::Done done) {
    auto queued = std::make_shared<Lease>(budget->Overdraw({std::span(values).size_bytes()}));
    dump->Write(std::move(values), [lease, queued = std::move(queued), done = std::move(done)](
                                       const absl::Status& status) { done(status); });
  };
  const auto opened = std::make_shared<absl::Status>();
  const auto answer = InOrder(
      request.id(), [this, &device, sink, opened, kept = std::make_shared<const Request>(request)] {
        ACCEL_TRY(*opened);
        // Found again: the connection may have closed meanwhile.
        ACCEL_ASSIGN(Context * still, contexts_.Find(device, kept->context()));
        ACCEL_TRY(device.source().runtime()->contexts.SetProbes(*still, kept->set_probes(), sink));
        return Done(kept->id());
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
  ACCEL_ASSIGN(CallEnd end, OpenCall());
  const uint64_t job = request.wait_job().job();
  const auto reply = [id = request.id(), job, end = std::move(end)](const Jobs::Result& result) {
    const std::shared_ptr<Connection> connection = end();
    if (!connection) return;
    if (!result.ok()) return connection->Send(StatusResponse(id, result.status()));
    connection->SendPages(id, JobPage(connection->budget(), job, *result));
  };
  device.source().runtime()->contexts.jobs().Wait(
      *context, job, [&services = services_, &device, reply](const Jobs::Result& result) {
        WhenShown(services, device, Freshness::kAny, [reply, result](const absl::Status& shown) {
          reply(shown.ok() || !result.ok() ? result : shown);
        });
      });
  return absl::OkStatus();
}

}  // namespace accelstat
