#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>

#include "accelstat/client.h"
#include "proto/abi/gpu_page.h"
#include "proto/abi/sysfs_paths.h"
#include "proto/base/file.h"
#include "proto/base/text.h"
#include "proto/chips/chip.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/network_input.h"
#include "tools/accelctl/wrap/child.h"
#include "tools/accelctl/wrap/sysfs_overlay.h"
#include "tools/client/testing/child_program.h"
#include "tools/client/testing/private_folder.h"

namespace accelstat {
namespace {

// This folder exists only in our mount namespace, so the kernel removes it even after a kill.
constexpr const char* kPrivateFolder = "/sys/class/edgetpu/.acceld";

using Path = SysfsOverlay::Path;

absl::Status ShowPhoneFolder(SysfsOverlay& overlay, const Path& files,
                             const accel::v1::Device& device) {
  ACCEL_ASSIGN(const Chip* chip, ChipOf(device));
  if (chip->sysfs_folder.empty()) return absl::OkStatus();  // A real GPU has no such files.
  const Path source = files / PhoneFolderOf(device.index());
  if (access(source.c_str(), R_OK | X_OK) != 0) {
    return Error(absl::StatusCode::kUnavailable,
                 "{}: {}. exec needs to read the daemon's files: run as its user and in its "
                 "container, or use --replay or --scenario",
                 Printable(source.native()), std::strerror(errno));
  }
  const Path of_class = kDeviceFolderOfClass, folder = chip->sysfs_folder;
  ACCEL_TRY(overlay.AddFolder(of_class.parent_path()));
  ACCEL_TRY(overlay.ShowFolder(source, folder));
  if (folder == of_class) return absl::OkStatus();
  return SysfsOverlay::AddLink(folder.lexically_relative(of_class.parent_path()), of_class);
}

// The machine's own sensors keep their numbers, and ours get the first that are free.
absl::Status ShowSensors(SysfsOverlay& overlay, const Path& files,
                         const accel::v1::DeviceList& list) {
  const Path hwmon = "/sys/class/hwmon";
  const auto link_of = [&hwmon](int number) { return hwmon / fmt::format("hwmon{}", number); };
  for (const accel::v1::Device& device : list.devices()) {
    if (!device.has_sensors() || !device.id().empty()) continue;  // A real one has its own.
    const Path folder = PlatformFolderOf(device.index());
    ACCEL_TRY(overlay.ShowFolder(files / folder, "/" / folder));
    ACCEL_TRY(overlay.MakeWritable(hwmon));
    const Path target = ("/" / Path(HwmonFolderOf(device.index()))).lexically_relative(hwmon);
    int number = 0;
    std::error_code absent;
    // Under another exec the link may be there already.
    while (std::filesystem::read_symlink(link_of(number), absent) != target && !absent) ++number;
    if (absent) ACCEL_TRY(SysfsOverlay::AddLink(target, link_of(number)));
  }
  return absl::OkStatus();
}

// Puts the daemon's sys/ folder into /sys: one device at a phone's paths, and the sensors of all.
absl::Status ShowDevices(SysfsOverlay& overlay, const std::string& socket, uint32_t phone_device) {
  ACCEL_ASSIGN(Client client, Client::Connect(socket));
  ACCEL_ASSIGN(const accel::v1::DeviceList list, client.Devices(phone_device));
  if (list.mount().empty()) {
    return absl::FailedPreconditionError(
        "acceld serves no files; start it without --no-mount, or use --replay or --scenario");
  }
  for (const accel::v1::Device& device : list.devices()) {
    if (device.index() == phone_device) ACCEL_TRY(ShowPhoneFolder(overlay, list.mount(), device));
  }
  ACCEL_TRY(ShowSensors(overlay, list.mount(), list));
  return overlay.Finish();
}

// acceld's flags that are passed on as they are, for it to check. A test keeps the list whole.
constexpr std::pair<const char*, const char*> kDaemonOptions[] = {
    {"--scenario", "FILE"},       {"--gpu", "NAME|FILE"},
    {"--source", "KIND"},         {"--metrics-version", "1|2"},
    {"--devices", "N"},           {"--speed", "X|max"},
    {"--clock", "DATE"},          {"--form", "pages|packed"},
    {"--mount", "DIR"},           {"--tree", "DIR"},
    {"--state", "DIR"},           {"--host", "NAME"},
    {"--cluster", "NAME"},        {"--fleet", "URL"},
    {"--fleet-interval", "TIME"}, {"--listen", "HOST:PORT"},
    {"--max-uid-series", "N"},    {"--admin-group", "GROUP"},
    {"--max-age", "TIME"},        {"--poll", "TIME"},
    {"--watchdog", "TIME"},       {"--memory-quota", "SIZE"},
    {"--lifeline", "FD"},         {"--sysfs", "DIR"},
    {"--procfs", "DIR"},          {"--host-root", "DIR"},
    {"--max-job-series", "N"},    {"--job-pattern", "KIND=PATTERN"}};
constexpr char kDaemonHelp[] = "Start a private acceld with this flag";

struct ExecArgs {
  std::vector<std::string> daemon_words;
  std::vector<std::string> replay_files;
  bool idle = false, loop = false, no_state = false, no_bpf = false, no_mount = false;
  std::optional<uint32_t> device;
  std::vector<std::string> command;

  void Pass(const char* name, const std::string& value) {
    daemon_words.insert(daemon_words.end(), {name, value});
  }
};

// The flags that the user gave for the daemon.
std::vector<std::string> DaemonWords(const ExecArgs& args) {
  std::vector<std::string> words = args.daemon_words;
  for (const std::string& file : args.replay_files) words.push_back("--replay=" + file);
  if (args.idle) words.emplace_back("--idle");
  if (args.loop) words.emplace_back("--loop");
  if (args.no_state) words.emplace_back("--no-state");
  if (args.no_bpf) words.emplace_back("--no-bpf");
  if (args.no_mount) words.emplace_back("--no-mount");
  return words;
}

// Mounts FUSE once to see if that works: a container may have no /dev/fuse, or mask it, or forbid
// the mount.
absl::Status TryFuse() {
  const Fd fuse(open("/dev/fuse", O_RDWR | O_CLOEXEC));
  if (!fuse) return SystemError("/dev/fuse");
  const std::string options =
      fmt::format("fd={},rootmode=40000,user_id={},group_id={}", fuse.get(), geteuid(), getegid());
  if (mount("trial", kPrivateFolder, "fuse", MS_NOSUID | MS_NODEV, options.c_str()) != 0)
    return SystemError("cannot mount FUSE");
  umount2(kPrivateFolder, MNT_DETACH);
  return absl::OkStatus();
}

// The flag that says how the private daemon keeps its files.
const char* FilesFlag(const ExecArgs& args) {
  if (args.no_mount) return "--tree";
  const absl::Status fuse = TryFuse();
  if (fuse.ok()) return "--mount";
  Warn(fmt::format("{}; showing ordinary files, as --no-mount does", Message(fuse)));
  return "--tree";
}

// In our user namespace, fusermount3's setuid bit has no effect. So the daemon keeps CAP_SYS_ADMIN,
// and mounts by itself.
bool KeepRightToMount() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3]{};
  if (syscall(SYS_capget, &header, sets) != 0) return false;
  sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].inheritable |= CAP_TO_MASK(CAP_SYS_ADMIN);
  return syscall(SYS_capset, &header, sets) == 0 &&
         prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SYS_ADMIN, 0, 0) == 0;
}

// The daemon shares our standard input, for `--replay -`, and our standard error. It gets SIGTERM
// if we are killed, even while it still reads that input and so would not see a lifeline close.
absl::StatusOr<pid_t> ForkDaemon(bool in_namespace, std::vector<std::string> words, int output) {
  words.insert(words.begin(), SiblingProgram("acceld"));
  const pid_t pid = ForkDependent(SIGTERM);
  if (pid < 0) return SystemError("cannot start acceld");
  if (pid > 0) return pid;
  setsid();  // Ctrl-C must not stop the daemon: the command may still read the device.
  std::signal(SIGTERM, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  unsetenv("NOTIFY_SOCKET");  // The daemon is not the service that systemd waits for.
  if (dup2(output, STDOUT_FILENO) < 0 || fcntl(STDOUT_FILENO, F_SETFD, 0) != 0 ||
      (in_namespace && geteuid() != 0 && !KeepRightToMount())) {
    std::perror("accelctl: cannot prepare for acceld");
    _exit(1);
  }
  _exit(BecomeCommand(std::move(words)));
}

// Leads the command to the NVML of virtual GPUs. Returns whether the daemon has any. The library is
// our own copy, whichever the daemon names.
absl::StatusOr<bool> ShowGpus(const std::string& socket) {
  ACCEL_ASSIGN(Client client, Client::Connect(socket));
  ACCEL_ASSIGN(const accel::v1::DeviceList list, client.Devices());
  if (list.gpu_folder().empty()) return false;
  setenv(gpu::kFolderVariable, list.gpu_folder().c_str(), 1);
  setenv("LD_LIBRARY_PATH", LibraryPathWith(NvmlFolder()).c_str(), 1);
  return true;
}

// A virtual GPU has nothing in /sys, so it needs no namespace.
absl::StatusOr<Ending> RunWithDaemon(std::vector<std::string> words, const ExecArgs& args,
                                     uint32_t device) {
  std::optional<SysfsOverlay> overlay;
  std::string folder = kPrivateFolder;
  const bool has_files =
      std::ranges::count(words, "--mount") + std::ranges::count(words, "--tree") > 0;
  if (std::ranges::count(words, "--gpu") > 0) {
    ACCEL_ASSIGN(folder, UnusedFolder());
    if (!has_files) words.insert(words.end(), {"--tree", folder + "/tree"});
  } else {
    ACCEL_ASSIGN(overlay, SysfsOverlay::Enter());
    ACCEL_TRY(overlay->AddScratchFolder(kPrivateFolder));
    // Under another exec, the outer mount is hidden but still listed, and acceld would refuse its
    // path.
    if (!has_files)
      words.insert(words.end(), {FilesFlag(args), fmt::format("{}/files-{}", folder, getpid())});
  }
  const std::string socket = folder + "/socket";
  ChildProgram daemon;
  const absl::Status started = daemon.StartDaemon(socket, std::move(words), std::nullopt,
                                                  std::bind_front(ForkDaemon, overlay.has_value()));
  if (absl::IsInvalidArgument(started))
    return Ending{.started = false, .exit_status = kExitWrongUsage};
  ACCEL_TRY(At("the command was not run", started));
  const absl::Cleanup stop = [&daemon] {
    kill(daemon.pid(), SIGTERM);
    daemon.Finish(std::nullopt).IgnoreError();  // The daemon has printed its own errors.
  };
  ACCEL_TRY(overlay ? ShowDevices(*overlay, socket, device) : CheckOwnFolder(folder));
  ACCEL_TRY(ShowGpus(socket).status());
  ExportSocket(socket);
  return RunCommand(args.command);
}

absl::StatusOr<int> RunExec(const ExecArgs& args, const Globals& globals) {
  const std::vector<std::string> words = DaemonWords(args);
  if (!words.empty() && !globals.socket.empty()) {
    return WrongUsage(
        "--socket cannot go with flags such as --replay, which start their own acceld");
  }
  const uint32_t device = args.device.value_or(globals.device_or_first());
  if (!words.empty()) {
    ACCEL_ASSIGN(const Ending ending, RunWithDaemon(words, args, device));
    return EndLike(ending);
  }
  ACCEL_ASSIGN(const bool has_gpus, ShowGpus(globals.socket));
  if (!has_gpus) {
    ACCEL_ASSIGN(SysfsOverlay overlay, SysfsOverlay::Enter());
    ACCEL_TRY(ShowDevices(overlay, globals.socket, device));
  }
  ExportSocket(globals.socket);
  return BecomeCommand(args.command);
}

}  // namespace

Run DeclareExec(Options& options) {
  const auto args = std::make_shared<ExecArgs>();
  using Text = const std::string&;
  const auto set_device = [args](Text text) {
    if (const std::optional<uint32_t> index = ParseInteger<uint32_t>(text)) {
      args->device = index;
    } else {
      args->Pass("--device", text);
    }
    return absl::OkStatus();
  };
  options.Each(
      "--device", "N|PATH", set_device,
      "The device to show at a phone's paths (default: 0), or firmware for a private acceld");
  options.Texts("--replay", "FILE", args->replay_files, kDaemonHelp);
  // The daemon gets what was read, since the file may be a pipe.
  const auto set_chip = [args](Text text) {
    ACCEL_ASSIGN(const Chip* chip, LoadChip(text));
    args->Pass("--chip", chip->stored);
    return absl::OkStatus();
  };
  options.Value("--chip", ChipChoices(), set_chip, kDaemonHelp);
  for (const auto& [name, shape] : kDaemonOptions) {
    const auto pass = [args, name = name](Text text) {
      args->Pass(name, text);
      return absl::OkStatus();
    };
    options.Each(name, shape, pass, kDaemonHelp);
  }
  options.Flag("--idle", args->idle, kDaemonHelp);
  options.Flag("--loop", args->loop, kDaemonHelp);
  options.Flag("--no-state", args->no_state, kDaemonHelp);
  options.Flag("--no-bpf", args->no_bpf, kDaemonHelp);
  options.Flag("--no-mount", args->no_mount, "Start a private acceld that keeps ordinary files");
  options.Exclusive({"--replay", "--scenario"});
  options.Trailing(args->command, "The command to run, and its arguments");
  return [args](const Globals& globals) { return RunExec(*args, globals); };
}

}  // namespace accelstat
