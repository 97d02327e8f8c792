#include "accelstat/virtual_device.h"

#include <sys/random.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>

#include "proto/abi/firmware_status.h"
#include "proto/abi/sysfs_paths.h"
#include "proto/base/text.h"
#include "tools/client/testing/child_program.h"

namespace accelstat {
namespace {

constexpr std::chrono::seconds kStartTimeout{60};
constexpr std::chrono::seconds kStopTimeout{10};
// Far more than the watchdog and the longest delay of a restart.
constexpr std::chrono::seconds kRecoveryTimeout{60};
constexpr char kSocketName[] = "accel.sock";

absl::StatusOr<std::filesystem::path> UnusedFolder() {
  uint64_t random = 0;
  if (getentropy(&random, sizeof random) != 0) return SystemError("cannot choose a folder's name");
  // /dev/shm is in memory, where the tree is made several times faster than on a disk.
  const char* const parents[] = {std::getenv("TMPDIR"), "/dev/shm", "/tmp"};
  for (const char* parent : parents) {
    if (parent == nullptr || access(parent, W_OK | X_OK) != 0) continue;
    std::error_code error;
    std::filesystem::path folder =
        std::filesystem::canonical(parent, error) / fmt::format("accelstat-{:016x}", random);
    const bool fits = (folder / kSocketName).native().size() < sizeof(sockaddr_un::sun_path);
    if (!error && fits) return folder;
  }
  return absl::FailedPreconditionError("set $TMPDIR to a writable folder with a short path");
}

std::vector<std::string> DaemonFlags(const VirtualDeviceOptions& options) {
  std::vector<std::string> flags;
  const auto add = [&flags](const char* name, const std::string& value) {
    if (!value.empty()) flags.insert(flags.end(), {name, value});
  };
  add("--chip", options.chip);
  add("--scenario", options.scenario);
  for (const std::string& file : options.replay) add("--replay", file);
  if (options.devices) add("--devices", std::to_string(*options.devices));
  add("--clock", options.clock);
  add("--speed", options.speed);
  flags.insert(flags.end(), options.args.begin(), options.args.end());

  // Idle and with time held, unless the flags say otherwise or bring their own source.
  const auto given = [&flags](std::string_view name) {
    return std::any_of(flags.begin(), flags.end(), [name](std::string_view flag) {
      return flag.substr(0, flag.find('=')) == name;
    });
  };
  const bool simulates = std::ranges::any_of(flags, [](const std::string& flag) {
    return Lower(flag) == "simulated" || Lower(flag) == "--source=simulated";
  });
  if (given("--replay") || given("--device") || (given("--source") && !simulates)) return flags;
  if (!given("--scenario") && !given("--idle")) flags.emplace_back("--idle");
  if (!given("--speed")) add("--speed", "0");
  return flags;
}

bool FirmwareAnswers(const accel::v1::Snapshot& snapshot) {
  return IsWorking(snapshot.device().health().status());
}

}  // namespace

struct VirtualDevice::State {
  ~State() { Stop().IgnoreError(); }

  absl::Status Stop() {
    if (getpid() != owner) return absl::OkStatus();  // A forked child leaves it to its parent.
    absl::Status ending = daemon.Finish(kStopTimeout);
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);  // A killed daemon leaves it behind.
    return ending;
  }

  const pid_t owner = getpid();
  // The daemon makes this folder and removes it, so a kill at any moment leaves nothing.
  std::filesystem::path folder;
  ChildProgram daemon;
  std::optional<Client> client;
};

absl::StatusOr<VirtualDevice> VirtualDevice::Start(const VirtualDeviceOptions& options) {
  VirtualDevice device(std::make_unique<State>());
  State& state = *device.state_;
  ACCEL_ASSIGN(state.folder, UnusedFolder());
  std::vector<std::string> flags = DaemonFlags(options);
  flags.insert(flags.begin(), {"--tree", device.path(), "--lifeline", "0"});
  ACCEL_TRY(state.daemon.StartDaemon(device.socket(), std::move(flags), kStartTimeout));
  // Other users can read the folder's name in /proc a moment before the daemon makes it.
  if (struct stat info{}; lstat(state.folder.c_str(), &info) != 0 || info.st_uid != geteuid()) {
    return Error(absl::StatusCode::kPermissionDenied, "{}: another user made it first",
                 Printable(state.folder.native()));
  }
  ACCEL_ASSIGN(state.client, Client::Connect(device.socket()));
  return device;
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
pid_t VirtualDevice::pid() const { return state_->daemon.pid(); }
std::string VirtualDevice::log() const { return state_->daemon.log(); }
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
  ACCEL_ASSIGN(DeviceContext context,
               options.uid ? DeviceContext::OpenAs(*options.uid, client(), options.device)
                           : DeviceContext::Open(client(), options.device));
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
