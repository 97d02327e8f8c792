// The table of the socket's calls. No request reaches its handler without passing its row.
#include <fmt/ranges.h>

#include <variant>

#include "daemon/faces/socket/session.h"

namespace accelstat {

struct Session::Call {
  Request::CallCase name;
  // A call about the daemon as a whole can be made before any device has been found.
  std::variant<absl::Status (Session::*)(const Request&, Device&),
               absl::Status (Session::*)(const Request&)>
      handle;
  // What only admins may do, as the error puts it. Empty if anyone may.
  std::string_view for_admins;
  Need needs = Need::kNothing;  // Of the device's source.
  // What it costs, and so waits for while its uid's budget has none left.
  Item waits_for = Item::kNone;
  // Unless it only asks, the uid's next read of a file must show what it did.
  bool only_asks = false;
};

const Session::Call* Session::FindCall(Request::CallCase name) {
  using enum Need;
  using S = Session;
  // clang-format off
  static constexpr Call kCalls[] = {
    // call                  handler              for admins        needs     waits for       only asks
    {Request::kDevices,      &S::ListDevices,     "",               kNothing, Item::kNone,    true},
    {Request::kHistory,      &S::QueryHistory,    "",               kNothing, Item::kNone,    true},
    {Request::kSnapshot,     &S::Snapshot,        "",               kNothing, Item::kNone,    true},
    {Request::kGet,          &S::Get,             "",               kNothing, Item::kNone,    true},
    {Request::kMemoryView,   &S::ViewMemory,      "",               kMemory,  Item::kNone,    true},
    {Request::kProcesses,    &S::ViewProcesses,   "",               kNothing, Item::kNone,    true},
    {Request::kWatch,        &S::StartWatch,      "",               kNothing},
    {Request::kUnwatch,      &S::StopWatch,       "",               kNothing},
    {Request::kMap,          &S::Map,             "",               kNothing},
    {Request::kWait,         &S::Wait,            "",               kTime},

    {Request::kClear,        &S::Clear,           "clear a file",   kNothing},
    {Request::kResetPeak,    &S::ResetPeak,       "reset a peak",   kMemory},
    {Request::kAdvance,      &S::Advance,         "step time",      kTime},
    {Request::kInject,       &S::Inject,          "inject faults",  kFaults},
    {Request::kUse,          &S::Use,             "state usage",    kUses},
    {Request::kEndUse,       &S::Use,             "state usage",    kUses},
    {Request::kRecord,       &S::StartRecording,  "record",         kNothing},
    {Request::kBackup,       &S::Backup,          "back up",        kNothing, Item::kNone,    true},
    {Request::kLabel,        &S::Label,           "label a job",    kNothing},
    {Request::kStopRecord,   &S::StopRecording,   "",               kNothing},

    {Request::kOpenContext,  &S::OpenContext,     "",               kJobs,    Item::kCommand},
    {Request::kLoadNetwork,  &S::OnContext,       "",               kMemory,  Item::kCommand},
    {Request::kUnload,       &S::OnContext,       "",               kMemory,  Item::kCommand},
    {Request::kSubmit,       &S::OnContext,       "",               kMemory,  Item::kCommand},
    {Request::kSetProbes,    &S::SetProbes,       "",               kMemory,  Item::kCommand},
    {Request::kAllocate,     &S::OnContext,       "",               kMemory},
    {Request::kFree,         &S::OnContext,       "",               kMemory},
    {Request::kLoadProgram,  &S::OnContext,       "",               kMemory},
    {Request::kWaitJob,      &S::WaitForJob,      "",               kMemory},
    // These two send commands as well, but giving something up never waits.
    {Request::kCancelJob,    &S::OnContext,       "",               kMemory},
    {Request::kCloseContext, &S::OnContext,       "",               kMemory},
  };
  // clang-format on
  const Call* found = std::ranges::find(kCalls, name, &Call::name);
  return found == std::end(kCalls) ? nullptr : found;
}

void Session::Handle(const Request& request) {
  const absl::Status status = Dispatch(request);
  if (!status.ok()) connection_.Send(StatusResponse(request.id(), status));
}

absl::Status Session::NoSuchDevice(uint32_t index) const {
  if (services_.devices.empty()) {
    return Error(absl::StatusCode::kNotFound, "no device has been found; {}",
                 fmt::join(services_.fruitless_searches(), "; "));
  }
  return Error(absl::StatusCode::kNotFound, "there is no device {}; the last is {}", index,
               services_.devices.size() - 1);
}

absl::Status Session::Dispatch(const Request& request) {
  const uint32_t index = request.device();
  Device* device = index < services_.devices.size() ? services_.devices[index] : nullptr;
  if (device == nullptr && index != 0) return NoSuchDevice(index);
  const Call* call = FindCall(request.call_case());
  if (call == nullptr) {
    return absl::UnimplementedError("the request has no call that this daemon knows");
  }
  const auto* on_device = std::get_if<0>(&call->handle);
  if (on_device != nullptr && device == nullptr) return NoSuchDevice(index);
  if (!call->for_admins.empty()) ACCEL_TRY(connection_.peer().RequireAdmin(call->for_admins));
  if (on_device != nullptr) ACCEL_TRY(device->Require(call->needs));
  if (connection_.budget().Spent(call->waits_for, index)) {
    connection_.RetryWhenFree(call->waits_for, index);
    return absl::OkStatus();
  }
  if (!call->only_asks) connection_.budget().NoteChange();
  if (on_device != nullptr) return (this->**on_device)(request, *device);
  return (this->*std::get<1>(call->handle))(request);
}

}  // namespace accelstat
