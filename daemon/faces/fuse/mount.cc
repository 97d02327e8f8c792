#include "daemon/faces/fuse/mount.h"

#include <fcntl.h>
#include <sched.h>

#include "daemon/faces/fuse/file_system.h"
#include "daemon/faces/fuse/mount_point.h"
#include "proto/base/cores.h"
#include "proto/base/fd.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

// Requests to serve before returning to the loop, so that the other interfaces are served too.
constexpr int kRequestsPerTurn = 64;
// A read is several requests, and waking from sleep for each takes longer than the rest of it. So
// after a request the loop stays awake this long. On one core that would only keep the reader
// waiting.
constexpr auto kStayAwake = std::chrono::microseconds(100);
// While awake, the loop's other work gets a turn this often.
constexpr auto kAwakeTurn = std::chrono::microseconds(10);

absl::Status NoFuse(const std::string& path, std::string_view why) {
  return Error(absl::StatusCode::kUnavailable, "{}: cannot mount: {}", Printable(path), why);
}

class FuseMount final : public Mount {
 public:
  FuseMount(const Services& services, std::function<void()> on_unmounted)
      : file_system_(services),
        on_unmounted_(std::move(on_unmounted)),
        watch_(services.loop, [this] { Serve(); }) {}

  ~FuseMount() override {
    watch_.Stop();
    file_system_.pollers.Clear();
    if (session_ != nullptr) {
      if (mounted_) fuse_session_unmount(session_);
      fuse_session_destroy(session_);
    }
    free(buffer_.mem);
  }

  absl::Status Start(const std::string& path) {
    // Only root may open a mount to other users.
    std::string options = fmt::format("-onoexec,noatime,fsname={0},subtype={0}{1}", kFileSystemName,
                                      geteuid() == 0 ? ",allow_other" : "");
    std::string program = "acceld";
    char* argv[] = {program.data(), options.data()};
    fuse_args args = FUSE_ARGS_INIT(2, argv);
    const fuse_lowlevel_ops operations = FileSystemOperations();
    session_ = fuse_session_new(&args, &operations, sizeof operations, &file_system_);
    fuse_opt_free_args(&args);
    file_system_.session = session_;
    mounted_ = session_ != nullptr && fuse_session_mount(session_, path.c_str()) == 0;
    if (!mounted_) return NoFuse(path, WhyNot());
    const int fd = fuse_session_fd(session_);
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    watch_.Start(fd);
    return absl::OkStatus();
  }

  // The kernel caches no listing, and no name that it has not found.
  void AddDevice(Device& device) override { file_system_.tree.AddDevice(device); }

  // Each read asks for itself, so only those who wait in poll() need telling.
  void CatchUp(Device& device, Freshness, OnDone done) override {
    file_system_.pollers.Check(device);
    done(absl::OkStatus());
  }

 private:
  static std::string WhyNot() {
    if (Fd(open("/dev/fuse", O_RDWR | O_CLOEXEC))) {
      return "mounting needs CAP_SYS_ADMIN, or fusermount3 from the fuse3 package and a folder "
             "that you can write to";
    }
    return fmt::format("/dev/fuse: {} (a container needs --device /dev/fuse --cap-add SYS_ADMIN)",
                       std::strerror(errno));
  }

  void Serve() {
    for (int i = 0; i < kRequestsPerTurn && serving_; ++i) {
      const int got = fuse_session_receive_buf(session_, &buffer_);
      if (got == -EAGAIN || got == -EINTR) return;
      if (got <= 0) {
        serving_ = false;
        watch_.Stop();
        return on_unmounted_();
      }
      fuse_session_process_buf(session_, &buffer_);
      if (!may_stay_awake_) continue;
      awake_until_ = Clock::now() + kStayAwake;
      if (!std::exchange(awake_, true)) StayAwake();
    }
  }

  // With work always posted, the loop looks at its other descriptors without sleeping.
  void StayAwake() {
    asio::post(file_system_.services.loop, [this] {
      for (const auto until = Clock::now() + kAwakeTurn; Clock::now() < until;) {
        // The reader or the firmware may be waiting for this very core.
        sched_yield();
        Serve();
      }
      awake_ = Clock::now() < awake_until_;
      if (awake_) StayAwake();
    });
  }

  FileSystem file_system_;
  std::function<void()> on_unmounted_;
  fuse_session* session_ = nullptr;
  bool mounted_ = false;
  bool serving_ = true;
  const bool may_stay_awake_ = UsableCores() > 1;
  bool awake_ = false;
  Clock::time_point awake_until_;
  fuse_buf buffer_{};
  ReadWatch watch_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Mount>> Mount::Create(const Services& services,
                                                     const std::string& path,
                                                     std::function<void()> on_unmounted) {
  auto mount = std::make_unique<FuseMount>(services, std::move(on_unmounted));
  ACCEL_TRY(mount->Start(path));
  return mount;
}

}  // namespace accelstat
