#include "daemon/daemon.h"

#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "daemon/faces/fuse/mount.h"
#include "daemon/faces/fuse/mount_point.h"
#include "daemon/faces/plain/plain_tree.h"
#include "daemon/faces/plain/tree_folder.h"
#include "daemon/faces/socket/server.h"
#include "daemon/fleet/live/fleet_link.h"
#include "daemon/folders.h"
#include "daemon/notify.h"
#include "daemon/sources/devices.h"
#include "proto/base/protobuf_log.h"
#include "proto/base/signals.h"
#include "proto/base/text.h"
// After daemon/loop.h, which prepares for Asio.
#include <boost/asio/signal_set.hpp>

namespace accelstat {
namespace {

class Daemon {
 public:
  explicit Daemon(Config config) : config_(std::move(config)) {}

  absl::Status Run() {
    for (const OpenSources open : config_.sources) ACCEL_TRY(open(config_, devices_));
    // From here on there are things to clean up, so signals go through the loop.
    asio::signal_set signals(loop_);
    for (const int signal : StopSignals()) signals.add(signal);
    signals.async_wait([this](IoError error, int) {
      if (!error) Stop(absl::OkStatus());
    });
    ACCEL_TRY(folders_.Prepare(config_));
    if (config_.lifeline >= 0) lifeline_.Start(config_.lifeline);
    ACCEL_TRY(ClaimFolder());
    ACCEL_ASSIGN(UnixListener listener, UnixListener::Create(config_.socket, SOCK_STREAM, 0666));
    socket_.emplace(services_, std::move(listener));
    if (!config_.http.host.empty()) {
      ACCEL_ASSIGN(http_, HttpServer::Create(services_, config_.http));
    }
    const SeriesLimits limits{config_.http.max_uid_series, config_.max_job_series};
    ACCEL_ASSIGN(store_, Store::Open(loop_, config_.state,
                                     {.limits = limits,
                                      .host_root = config_.host_root,
                                      .boot_id = config_.roots.procfs.BootId(),
                                      .host = config_.host}));
    services_.clock_start = config_.device.clock_start;
    services_.store = store_.get();
    services_.socket = config_.socket;
    if (config_.gpu) services_.gpu_folder = config_.gpu_folder();
    // Before the first reports, which book the time in which no daemon ran.
    DrainLabels(config_.socket,
                [this](const auto& request) { return services_.Label(request).ok(); });
    services_.fruitless_searches = [this] { return devices_.lookout().FruitlessSearches(); };
    asio::post(loop_, [this] {
      devices_.Start(*store_, [this](const absl::Status& status) {
        if (!status.ok()) return Stop(status);
        Serve();
      });
    });
    loop_.run();
    // Each may give the other more to do.
    services_.turns.Drain();
    services_.long_texts.Drain();
    services_.turns.Drain();
    services_.client_threads->Shutdown();
    if (services_.history_reader) services_.history_reader->Finish(absl::OkStatus).IgnoreError();
    services_.files = nullptr;  // Connections that close from here on must not call it.
    if (fleet_) fleet_->Finish();
    result_.Update(store_->Close(drained_));
    return result_;
  }

 private:
  // Done before anything starts, so that a folder that cannot be used fails at once.
  absl::Status ClaimFolder() const {
    if (config_.files == Config::Files::kNone) return absl::OkStatus();
    ACCEL_TRY(RemoveDeadMount(config_.mount));
    ACCEL_TRY(TreeFolder::RemoveDeadTree(config_.mount));
    return config_.files == Config::Files::kPlain ? absl::OkStatus()
                                                  : CheckMountPoint(config_.mount);
  }

  absl::StatusOr<std::unique_ptr<FileFace>> StartFiles() {
    if (config_.files != Config::Files::kPlain) {
      auto mount = Mount::Create(services_, config_.mount, [this] {
        spdlog::info("{} was unmounted; stopping", Printable(config_.mount));
        Stop(absl::OkStatus());
      });
      if (mount.ok()) return *std::move(mount);
      if (config_.files == Config::Files::kMount) {
        return Error(mount.status().code(),
                     "{}. For ordinary files, give --tree in place of --mount; for the socket "
                     "alone, --no-mount",
                     Message(mount.status()));
      }
      spdlog::warn("{}. Keeping ordinary files there instead, as --tree does",
                   Message(mount.status()));
    }
    services_.plain_files = true;
    return CreatePlainTree(services_, config_.mount, config_.device.poll_interval);
  }

  void OnLifeline() {
    char ignored[256];
    if (read(config_.lifeline, ignored, sizeof ignored) > 0) return;
    lifeline_.Stop();
    Stop(absl::OkStatus());
  }

  void OnDeviceAdded(Device& device) {
    services_.devices.push_back(&device);
    if (files_) files_->AddDevice(device);
    if (http_) http_->AddDevice(device);
  }

  // Such as "2 simulated janeiro devices".
  std::string DescribeDevices() const {
    const std::vector<Device*>& devices = services_.devices;
    if (devices.empty()) return "no device yet";
    const auto name_of = [](const Device* device) {
      const std::string& name = device->info().chip->name;
      return fmt::format("{} {}", device->info().kind,
                         name.substr(0, name.find(gpu::kSimulatedMark)));
    };
    const bool alike = std::ranges::all_of(
        devices, [&](const Device* device) { return name_of(device) == name_of(devices[0]); });
    return fmt::format("{} {}device{}", devices.size(), alike ? name_of(devices[0]) + " " : "",
                       devices.size() > 1 ? "s" : "");
  }

  absl::Status TakeScenario() {
    const accel::v1::KeptScenario* kept = devices_.scenario().Read();
    if (kept == nullptr) return absl::OkStatus();
    for (const auto& stated : kept->stated()) {
      if (stated.device() < config_.devices) continue;
      return Invalid("{}: a tenant is on device {}; give --devices {} or more",
                     Printable(kept->name()), stated.device(), stated.device() + 1);
    }
    for (const auto& label : kept->labels()) ACCEL_TRY(services_.Label(label));
    return absl::OkStatus();
  }

  void Serve() {
    services_.devices = devices_.all();
    if (const absl::Status status = TakeScenario(); !status.ok()) return Stop(status);
    for (const std::string& search : devices_.lookout().FruitlessSearches()) {
      spdlog::log(services_.devices.empty() ? spdlog::level::warn : spdlog::level::info,
                  "{}; still looking", search);
    }
    if (config_.files != Config::Files::kNone) {
      auto files = StartFiles();
      if (!files.ok()) return Stop(files.status());
      files_ = *std::move(files);
      services_.files = files_.get();
      services_.mount = config_.mount;
    }
    services_.TakeSpooledLabels();
    if (!config_.fleet.empty()) fleet_.emplace(services_, config_.fleet, config_.fleet_interval);
    socket_->Start();
    if (http_) http_->Start();
    devices_.KeepLooking([this](Device& device) { OnDeviceAdded(device); });
    // Not fmt::print, which throws if nobody reads our output.
    std::puts(fmt::format("ready: {}; {}{}socket {}", DescribeDevices(),
                          http_ ? fmt::format("metrics http://{}/metrics; ", http_->address()) : "",
                          files_ ? fmt::format("files {}; ", Printable(config_.mount)) : "",
                          Printable(config_.socket))
                  .c_str());
    std::fflush(stdout);
    NotifySystemd("READY=1");
    FeedWatchdog(watchdog_timer_);
  }

  void Stop(const absl::Status& result) {
    if (std::exchange(stopping_, true)) return;
    result_ = result;
    NotifySystemd("STOPPING=1");
    socket_->Stop();
    if (http_) http_->Stop();
    // A last report, so that the state has all that the firmware knew. Hung firmware gets a second.
    After(shutdown_timer_, std::chrono::seconds(1), [this] { Finish(); });
    const auto note = [this](uint32_t device, const absl::Status& status) {
      if (status.ok()) drained_.push_back(device);
      if (absl::IsAborted(status)) result_.Update(At("the last report is lost", status));
    };
    devices_.Drain(config_.state.empty() ? Freshness::kAny : Freshness::kExact, note,
                   [this] { asio::post(loop_, [this] { Finish(); }); });
  }

  void Finish() {
    // Stopping the sources answers every reader that still waits, so the mount can go.
    devices_.Stop();
    asio::post(loop_, [this] { loop_.stop(); });
  }

  Config config_;
  Folders folders_;
  Loop loop_{1};
  Services services_{
      loop_, {.group = config_.admin_group}, *config_.device.budgets, config_.roots.procfs};
  Devices devices_{loop_, config_.device};
  std::unique_ptr<Store> store_;
  std::optional<FleetLink> fleet_;
  std::optional<SocketServer> socket_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<FileFace> files_;
  ReadWatch lifeline_{loop_, [this] { OnLifeline(); }};
  Timer shutdown_timer_{loop_}, watchdog_timer_{loop_};
  std::vector<uint32_t> drained_;
  bool stopping_ = false;
  absl::Status result_;
};

}  // namespace

absl::Status RunDaemon(Config config) {
  std::signal(SIGPIPE, SIG_IGN);
  // Protobuf would log each malformed frame, and any client could fill the log.
  SilenceProtobufLog();
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  return Daemon(std::move(config)).Run();
}

}  // namespace accelstat
