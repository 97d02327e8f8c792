#include "daemon/daemon.h"

#include <google/protobuf/stubs/logging.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "daemon/firmware/supervisor.h"
#include "daemon/folders.h"
#include "daemon/fuse/mount.h"
#include "daemon/fuse/mount_point.h"
#include "daemon/socket/server.h"
#include "driver/usage/replay.h"
#include "proto/base/text.h"
// After daemon/loop.h, which prepares for Asio.
#include <boost/asio/signal_set.hpp>

namespace accelstat {
namespace {

class Daemon {
 public:
  explicit Daemon(Config config) : config_(std::move(config)) {}

  absl::Status Run() {
    ACCEL_TRY(LoadReplay());
    // From here on there are things to clean up, so signals go through the loop.
    asio::signal_set signals(loop_, SIGINT, SIGTERM, SIGHUP);
    signals.async_wait([this](IoError error, int) {
      if (!error) Stop(absl::OkStatus());
    });
    ACCEL_TRY(folders_.Prepare(config_));
    if (!config_.no_mount) ACCEL_TRY(ClaimMountPoint(config_.mount));
    ACCEL_ASSIGN(UnixListener listener, UnixListener::Create(config_.socket, SOCK_STREAM, 0666));
    socket_.emplace(services_, std::move(listener));
    asio::post(loop_, [this] { replays_.empty() ? StartFirmware() : Serve(); });
    loop_.run();
    return result_;
  }

 private:
  Device::Options DeviceOptions(uint32_t index) const {
    Device::Options options = config_.device;
    options.index = index;
    return options;
  }

  absl::Status LoadReplay() {
    if (config_.replay_files.empty()) return absl::OkStatus();
    UsageStats stats(*config_.device.chip);
    RateLimit log_limit;
    const auto log = [&log_limit](const std::string& problem) {
      if (log_limit.Allow()) spdlog::warn(problem);
    };
    for (const std::string& path : config_.replay_files) {
      ACCEL_TRY(ReplayFile(path, config_.replay_form, stats, log).status());
    }
    for (const std::string& warning : ReplayWarnings(stats)) spdlog::warn(warning);
    for (uint32_t i = 0; i < config_.devices; ++i) {
      Device& device = replays_.emplace_back(DeviceOptions(i), nullptr);
      device.usage() = stats;
      services_.devices.push_back(&device);
    }
    return absl::OkStatus();
  }

  void StartFirmware() {
    for (uint32_t i = 0; i < config_.devices; ++i) {
      Supervisor& supervisor = supervisors_.emplace_back(
          loop_, DeviceOptions(i), config_.device_paths.empty() ? "" : config_.device_paths[i],
          config_.firmware_args);
      services_.devices.push_back(&supervisor.device());
    }
    StartSupervisor(0);
  }

  // One after another, so that a bad scenario is reported once.
  void StartSupervisor(size_t index) {
    if (stopping_) return;
    if (index == supervisors_.size()) return Serve();
    supervisors_[index].Start([this, index](const absl::Status& status) {
      asio::post(loop_, [=, this] { status.ok() ? StartSupervisor(index + 1) : Stop(status); });
    });
  }

  void Serve() {
    if (!config_.no_mount) {
      auto mount = Mount::Create(loop_, config_.mount, services_.devices, services_.admins, [this] {
        spdlog::info("{} was unmounted; stopping", Printable(config_.mount));
        Stop(absl::OkStatus());
      });
      if (!mount.ok()) return Stop(mount.status());
      mount_ = *std::move(mount);
    }
    socket_->Start();
    // Not fmt::print, which throws if nobody reads our output.
    std::puts(fmt::format("ready: {} {} {} device{}; {}socket {}", config_.devices,
                          replays_.empty() ? "simulated" : "replayed",
                          services_.devices[0]->usage().chip().name, config_.devices > 1 ? "s" : "",
                          mount_ ? fmt::format("files {}; ", Printable(config_.mount)) : "",
                          Printable(config_.socket))
                  .c_str());
    std::fflush(stdout);
  }

  void Stop(const absl::Status& result) {
    if (std::exchange(stopping_, true)) return;
    result_ = result;
    socket_->Stop();
    // Detaching answers every reader that still waits, so the mount can go.
    for (Supervisor& supervisor : supervisors_) supervisor.Stop();
    asio::post(loop_, [this] { loop_.stop(); });
  }

  Config config_;
  Folders folders_;
  Loop loop_{1};
  Services services_{loop_, {.group = config_.admin_group}};
  std::deque<Device> replays_;
  std::deque<Supervisor> supervisors_;
  std::optional<SocketServer> socket_;
  std::unique_ptr<Mount> mount_;
  bool stopping_ = false;
  absl::Status result_;
};

}  // namespace

absl::Status RunDaemon(Config config) {
  std::signal(SIGPIPE, SIG_IGN);
  // Protobuf would log each malformed frame, and any client could fill the log.
  google::protobuf::SetLogHandler(nullptr);
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  return Daemon(std::move(config)).Run();
}

}  // namespace accelstat
