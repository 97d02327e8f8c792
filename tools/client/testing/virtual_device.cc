#include "accelstat/virtual_device.h"

#include <fmt/chrono.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "proto/abi/firmware_status.h"
#include "proto/abi/gpu_page.h"
#include "proto/abi/sysfs_paths.h"
#include "proto/base/file.h"
#include "proto/base/text.h"
#include "proto/base/time.h"
#include "tools/client/testing/child_program.h"
#include "tools/client/testing/private_folder.h"

namespace accelstat {
namespace {

constexpr std::chrono::seconds kStartTimeout{60};
constexpr std::chrono::seconds kStopTimeout{10};
// Far more than the watchdog and the longest delay of a restart.
constexpr std::chrono::seconds kRecoveryTimeout{60};

bool HasFlag(const std::vector<std::string>& flags, std::string_view name) {
  return std::ranges::any_of(
      flags, [name](std::string_view flag) { return flag.substr(0, flag.find('=')) == name; });
}

std::vector<std::string> DaemonFlags(const VirtualDeviceOptions& options) {
  std::vector<std::string> flags;
  const auto add = [&flags](const char* name, const std::string& value) {
    if (!value.empty()) flags.insert(flags.end(), {name, value});
  };
  add("--chip", options.chip);
  add("--gpu", options.gpu);
  add("--scenario", options.scenario);
  for (const std::string& file : options.replay) add("--replay", file);
  if (options.devices) add("--devices", std::to_string(*options.devices));
  add("--clock", options.clock);
  add("--speed", options.speed);
  flags.insert(flags.end(), options.args.begin(), options.args.end());

  // Idle and with time held, unless the flags say otherwise or bring their own source.
  const auto given = std::bind_front(HasFlag, std::cref(flags));
  const bool simulates = std::ranges::any_of(flags, [](const std::string& flag) {
    return Lower(flag) == "simulated" || Lower(flag) == "--source=simulated";
  });
  if (given("--replay") || given("--device") || (given("--source") && !simulates)) return flags;
  if (!given("--scenario") && !given("--idle")) flags.emplace_back("--idle");
  if (!given("--speed")) add("--speed", "0");
  return flags;
}

bool FirmwareAnswers(const accel::v1::Snapshot& snapshot) {
  // A GPU's fault lasts until the test ends it.
  return IsWorking(snapshot.device().health().status()) || snapshot.device().is_hardware_like();
}

}  // namespace

struct VirtualDevice::State {
  ~State() { Stop().IgnoreError(); }

  absl::Status Start() {
    std::vector<std::string> all = {"--tree", folder / "tree", "--lifeline", "0"};
    all.insert(all.end(), flags.begin(), flags.end());
    daemon = std::make_unique<ChildProgram>();
    ACCEL_TRY(daemon->StartDaemon(folder / kSocketName, std::move(all), kStartTimeout));
    ACCEL_TRY(CheckOwnFolder(folder));
    ACCEL_ASSIGN(client, Client::Connect(folder / kSocketName));
    return absl::OkStatus();
  }

  absl::Status Stop() {
    // A forked child leaves it to its parent.
    if (getpid() != owner || !daemon) return absl::OkStatus();
    absl::Status ending = daemon->Finish(kStopTimeout);
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);  // A killed daemon leaves it behind.
    return ending;
  }

  absl::Status HandOn(Client& old);

  const pid_t owner = getpid();
  std::filesystem::path folder;
  std::vector<std::string> flags;
  std::unique_ptr<ChildProgram> daemon;
  std::optional<Client> client;
};

absl::Status VirtualDevice::State::HandOn(Client& old) {
  ACCEL_ASSIGN(const std::string backup, old.Backup());
  if (!HasFlag(flags, "--state") && !HasFlag(flags, "--replay") && !HasFlag(flags, "--no-state")) {
    const std::filesystem::path state = folder / "state";
    if (mkdir(state.c_str(), 0700) != 0) return SystemError("cannot make a folder for the state");
    ACCEL_TRY(WriteFile(state / "state.db", backup));
    flags.insert(flags.end(), {"--state", state});
  }
  // New firmware counts from 0 again, but a GPU goes on.
  ACCEL_ASSIGN(const accel::v1::DeviceList list, old.Devices());
  const auto clock = std::ranges::find(flags, "--clock");
  if (clock != flags.end() && list.gpu_folder().empty()) {
    clock[1] = fmt::format("{:%FT%TZ}", fmt::gmtime(list.clock_unix_s()));
  }
  return absl::OkStatus();
}

absl::StatusOr<VirtualDevice> VirtualDevice::Start(const VirtualDeviceOptions& options) {
  VirtualDevice device(std::make_unique<State>());
  ACCEL_ASSIGN(device.state_->folder, UnusedFolder());
  device.state_->flags = DaemonFlags(options);
  ACCEL_TRY(device.state_->Start());
  return device;
}

absl::Status VirtualDevice::Restart() {
  // A daemon that is dead has nothing to hand on.
  if (absl::Status status = state_->HandOn(client()); !absl::IsUnavailable(status))
    ACCEL_TRY(status);
  kill(pid(), SIGKILL);
  state_->daemon->Finish(kStopTimeout).IgnoreError();
  return state_->Start();
}

absl::StatusOr<StatedUse> VirtualDevice::Use(const UseOptions& options) {
  accel::v1::Request request;
  request.set_device(options.device);
  accel::v1::UseRequest& use = *request.mutable_use();
  if (options.uid) use.set_uid(static_cast<int32_t>(*options.uid));
  use.set_job(options.job);
  use.set_busy(options.busy);
  use.set_memory_bytes(options.memory_bytes);
  use.set_start_ns(ToNs(options.start));
  if (options.duration) use.set_duration_ns(ToNs(*options.duration));
  use.set_pid(options.pid);
  ACCEL_ASSIGN(const accel::v1::Response reply, client().Call(std::move(request)));
  return StatedUse{options.device, reply.use().id(), reply.use().pid()};
}

absl::Status VirtualDevice::EndUse(const StatedUse& use) {
  accel::v1::Request request;
  request.set_device(use.device);
  request.mutable_end_use()->set_id(use.id);
  return client().Call(std::move(request)).status();
}

absl::StatusOr<std::map<std::string, std::string>> VirtualDevice::Env() {
  ACCEL_ASSIGN(const accel::v1::DeviceList list, client().Devices());
  std::map<std::string, std::string> env = {{"ACCEL_SOCKET", socket()}};
  if (list.gpu_folder().empty()) return env;
  env[gpu::kFolderVariable] = list.gpu_folder();
  env["LD_LIBRARY_PATH"] = LibraryPathWith(list.nvml_folder());
  return env;
}

VirtualDevice::VirtualDevice(std::unique_ptr<State> state) : state_(std::move(state)) {}
VirtualDevice::VirtualDevice(VirtualDevice&&) noexcept = default;
VirtualDevice& VirtualDevice::operator=(VirtualDevice&&) noexcept = default;
VirtualDevice::~VirtualDevice() = default;

std::filesystem::path VirtualDevice::path() const { return state_->folder / "tree"; }
std::filesystem::path VirtualDevice::sysfs_root() const { return path() / "sys"; }
std::filesystem::path VirtualDevice::sysfs(uint32_t device) const {
  return path() / PhoneFolderOf(device);
}
std::filesystem::path VirtualDevice::socket() const { return state_->folder / kSocketName; }
pid_t VirtualDevice::pid() const { return state_->daemon->pid(); }
std::string VirtualDevice::log() const { return state_->daemon->log(); }
Client& VirtualDevice::client() { return *state_->client; }

// This runs accelctl, because the code that reads networks is far larger than this library.
absl::Status VirtualDevice::Run(const std::string& network, const JobOptions& options) {
  std::vector<std::string> args = {
      "run",
      "--step",
      "--socket=" + socket().string(),
      fmt::format("--device={}", options.device),
      fmt::format("--count={}", options.count),
      "--priority=" + Lower(accel::v1::SubmitRequest::Priority_Name(options.priority)),
      network};
  if (options.uid) args.push_back(fmt::format("--as-uid={}", *options.uid));
  if (!options.job.empty()) args.push_back("--job=" + options.job);
  if (options.all_clusters) args.emplace_back("--all-clusters");
  ACCEL_TRY(WaitForFirmware(options.device));
  ChildProgram accelctl;
  ACCEL_TRY(accelctl.Start("accelctl", std::move(args)));
  return accelctl.Finish(std::nullopt);
}

absl::Status VirtualDevice::Run(const accel::v1::LoadNetworkRequest& layers,
                                const JobOptions& options) {
  if (options.count == 0) return Invalid("the count must be at least 1");
  ACCEL_TRY(WaitForFirmware(options.device));
  accel::v1::OpenContextRequest owner;
  if (options.uid) owner.set_uid(*options.uid);
  if (!options.job.empty()) owner.set_job(options.job);
  ACCEL_ASSIGN(DeviceContext context, DeviceContext::OpenFor(owner, client(), options.device));
  ACCEL_ASSIGN(const accel::v1::Network network, context.LoadNetwork(layers));
  accel::v1::SubmitRequest submit;
  submit.set_network(network.id());
  submit.set_priority(options.priority);
  submit.set_all_clusters(options.all_clusters);
  submit.set_step(true);
  for (uint64_t done = 0; done < options.count; ++done) {
    ACCEL_ASSIGN(const uint64_t job, context.Submit(submit));
    ACCEL_TRY(context.Wait(job).status());
  }
  return context.Close().status();
}

absl::Status VirtualDevice::Advance(std::chrono::nanoseconds time, std::optional<uint32_t> device) {
  if (device) {
    ACCEL_TRY(WaitForFirmware(*device));
    return client().Advance(time, *device);
  }
  ACCEL_ASSIGN(const accel::v1::DeviceList list, client().Devices());
  for (const accel::v1::Device& each : list.devices()) ACCEL_TRY(Advance(time, each.index()));
  return absl::OkStatus();
}

absl::Status VirtualDevice::Inject(const std::string& fault, std::chrono::nanoseconds time,
                                   uint32_t device) {
  ACCEL_TRY(WaitForFirmware(device));
  return client().Inject(fault, time, device);
}

absl::Status VirtualDevice::InjectXid(uint32_t xid, uint32_t device) {
  accel::v1::Request request;
  request.set_device(device);
  request.mutable_inject()->set_fault("xid");
  request.mutable_inject()->set_xid(xid);
  return client().Call(std::move(request)).status();
}

absl::Status VirtualDevice::EndFault(const std::string& fault, uint32_t device) {
  accel::v1::Request request;
  request.set_device(device);
  request.mutable_inject()->set_fault(fault);
  request.mutable_inject()->set_end(true);
  return client().Call(std::move(request)).status();
}

absl::Status VirtualDevice::WaitForFirmware(uint32_t device) {
  accel::v1::Request request;
  request.set_device(device);
  request.mutable_snapshot()->set_omit_uids(true);
  ACCEL_ASSIGN(accel::v1::Response reply, client().Call(request));
  // A step of no time returns once the files are current.
  const auto show = [&] {
    return reply.snapshot().device().health().time_held() ? client().Advance({}, device)
                                                          : absl::OkStatus();
  };
  if (FirmwareAnswers(reply.snapshot())) return show();

  // Watch on a second connection, so that closing it ends the watch.
  ACCEL_ASSIGN(Client watcher, Client::Connect(socket()));
  request.mutable_watch()->set_interval_ms(5);
  request.mutable_watch()->set_omit_uids(true);
  const uint64_t watch = watcher.Send(request);
  do {
    ACCEL_ASSIGN(reply, watcher.Receive(watch, kRecoveryTimeout));
  } while (!FirmwareAnswers(reply.snapshot()));
  return show();
}

absl::Status VirtualDevice::Clear(const std::string& name, uint32_t device) {
  return client().Clear(name, device);
}

absl::StatusOr<accel::v1::Snapshot> VirtualDevice::Stats(uint32_t device) {
  return client().Snapshot(device);
}

absl::StatusOr<accel::v1::History> VirtualDevice::Report(const accel::v1::HistoryRequest& query,
                                                         std::optional<uint32_t> device) {
  accel::v1::Request request;
  request.set_device(device.value_or(0));
  *request.mutable_history() = query;
  request.mutable_history()->set_all_devices(!device);
  ACCEL_ASSIGN(accel::v1::Response reply, client().Call(std::move(request)));
  return std::move(*reply.mutable_history());
}

absl::Status VirtualDevice::Stop() { return state_->Stop(); }

}  // namespace accelstat
