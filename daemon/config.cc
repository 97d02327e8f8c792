#include "daemon/config.h"

#include <grp.h>
#include <sys/stat.h>

#include <filesystem>

#include "daemon/fleet/postgres.h"
#include "daemon/sources/bpf/bpf_events.h"
#include "daemon/sources/devices.h"
#include "proto/base/cli/command_line.h"
#include "proto/base/cli/moment.h"
#include "proto/base/size.h"

namespace accelstat {
namespace {

absl::StatusOr<gid_t> FindGroup(const std::string& name) {
  if (const group* found = getgrnam(name.c_str())) return found->gr_gid;
  if (const std::optional<gid_t> number = ParseInteger<gid_t>(name)) return *number;
  return Invalid("there is no group {}; give a group's name or number", Quote(name));
}

// Reads a time of at least `least`, where a bare number is milliseconds.
auto TimeOfAtLeast(std::chrono::milliseconds least) {
  return [least](const std::string& text) -> absl::StatusOr<Clock::duration> {
    ACCEL_ASSIGN(const uint64_t ns, ParseDurationNs(text, 1'000'000));
    if (ns < ToNs(least)) return Invalid("{} is below {} ms", Quote(text), least.count());
    return std::chrono::nanoseconds(ns);
  };
}

absl::StatusOr<MemoryQuota> ParseQuota(const std::string& text) {
  if (const std::string_view share = Trim(text); share.ends_with('%')) {
    const auto percent =
        ParseInteger<uint32_t>(Trim(share.substr(0, share.size() - 1))).value_or(0);
    if (percent >= 1 && percent <= 100) return MemoryQuota{.percent = percent};
  }
  if (const uint64_t bytes = ParseByteSize(text).value_or(0)) return MemoryQuota{.bytes = bytes};
  return Invalid("{} is not a quota; write bytes such as 512M, or a share such as 25%",
                 Quote(text));
}

absl::StatusOr<int64_t> ParseClockStart(const std::string& text) {
  constexpr int64_t kYear9000 = 221'845'392'000;  // Simulated time can add a century.
  ACCEL_ASSIGN(const int64_t date, ParseMoment(text, std::time(nullptr)));
  if (date < kYear9000) return date;
  return Invalid("{} is not before the year 9000", Quote(text));
}

absl::StatusOr<int> ParseLifeline(const std::string& text) {
  const int fd = ParseInteger<int>(text).value_or(-1);
  struct stat info {};
  if (fstat(fd, &info) == 0 && (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode))) return fd;
  return Invalid("{} is not the number of an open pipe or socket", Quote(text));
}

absl::StatusOr<std::string> ParseRoot(const std::string& text) {
  std::error_code error;
  std::string root = std::filesystem::canonical(text, error);
  if (!error && std::filesystem::is_directory(root, error)) return root;
  return Invalid("{}: {}", Quote(text), error ? error.message() : "it is not a folder");
}

void DeclareSources(Options& flags, Config& config) {
  const auto add_source = [&config](const std::string& text) {
    ACCEL_ASSIGN(const OpenSources open, FindSourceKind(text));
    if (std::ranges::count(config.sources, open) == 0) config.sources.push_back(open);
    return absl::OkStatus();
  };
  flags.Each("--source", SourceKindNames(), add_source,
             "Where usage comes from; may be repeated. auto is every real device. Default: "
             "simulated, or replay with --replay");
  flags.Parsed("--sysfs", "DIR", config.roots.sysfs, ParseRoot,
               "Where to look for real devices. Default: /sys");
  const auto job_kinds = std::make_shared<JobKinds>();
  config.roots.procfs = Procfs("/proc", job_kinds);
  const auto parse_procfs = [&config](const std::string& text) -> absl::StatusOr<Procfs> {
    ACCEL_ASSIGN(std::string root, ParseRoot(text));
    return Procfs(std::move(root), config.roots.procfs.job_kinds());
  };
  flags.Parsed("--procfs", "DIR", config.roots.procfs, parse_procfs,
               "Where to look for processes and their jobs. Default: /proc");
  flags.Parsed("--host-root", "DIR", config.host_root, ParseRoot,
               "Where /var names the pods and containers. Default: /");
  flags.Flag("--no-bpf", config.no_bpf,
             "Poll the clients of real devices, even with the rights to follow kernel events");
  flags.Each(
      "--job-pattern", "KIND=PATTERN",
      [job_kinds](const std::string& text) { return job_kinds->AddSitePattern(text); },
      fmt::format("Cgroups that are jobs too, such as 'sge=sge/job_([0-9]+)'; up to {} times",
                  JobKinds::kMaxSitePatterns));
}

// Gives the default, or says why the sources do not go with the other flags.
absl::Status SettleSources(const Options& flags, Config& config) {
  const OpenSources usual = config.gpu                    ? OpenGpus
                            : config.replay_files.empty() ? OpenFirmware
                                                          : OpenReplay;
  if (config.sources.empty()) config.sources = {usual};
  config.roots.events = config.no_bpf
                            ? std::make_shared<NoKernelEvents>("acceld was given --no-bpf")
                            : MakeBpfEvents(config.roots.procfs);
  const auto has = [&config](OpenSources open) {
    return std::ranges::count(config.sources, open) > 0;
  };
  if ((usual == OpenReplay || has(OpenReplay)) && config.sources != std::vector{OpenReplay}) {
    return Invalid("--replay cannot go with another --source");
  }
  if (flags.Given("--clock") && config.sources != std::vector{OpenFirmware} && !config.gpu) {
    return Invalid("--clock is for the simulated device alone");
  }
  if (has(OpenFirmware) || has(OpenReplay) || config.gpu) return absl::OkStatus();
  for (const char* flag : {"--chip", "--metrics-version", "--devices", "--speed", "--scenario",
                           "--idle", "--device", "--memory-quota"}) {
    if (!flags.Given(flag)) continue;
    return Invalid("{} is for the simulated device; leave it out, or add --source simulated", flag);
  }
  return absl::OkStatus();
}

// The machine's own daemon must not forget real usage, nor hide it when it is started without a
// real source. One on another socket is someone's experiment.
absl::Status SettleState(Config& config) {
  const auto is_real = [](OpenSources open) { return open != OpenFirmware && open != OpenReplay; };
  const bool reads_real = std::ranges::any_of(config.sources, is_real);
  const bool plays_back =
      std::ranges::count(config.sources, &OpenReplay) > 0 || config.device.clock_start;
  // Under `accelctl exec --gpu`, what NVML shows is invented too.
  const bool virtual_gpu = config.gpu || std::getenv(gpu::kFolderVariable) != nullptr;
  if (!config.state.empty() || !config.socket.empty() || (plays_back && !reads_real) ||
      virtual_gpu) {
    return absl::OkStatus();
  }
  const char* xdg = std::getenv("XDG_STATE_HOME");
  const char* home = std::getenv("HOME");
  if (geteuid() == 0) {
    config.state = "/var/lib/accelstat";
  } else if (xdg != nullptr && xdg[0] == '/') {
    config.state = fmt::format("{}/accelstat", xdg);
  } else if (home != nullptr && home[0] == '/') {
    config.state = fmt::format("{}/.local/state/accelstat", home);
  } else if (reads_real) {
    return Invalid("there is no $HOME to keep the state in; give --state DIR, or --no-state");
  }
  if (!reads_real && access((config.state + "/state.db").c_str(), F_OK) != 0) config.state.clear();
  return absl::OkStatus();
}

Config::Files FilesAskedFor(const Options& flags) {
  if (flags.Given("--tree")) return Config::Files::kPlain;
  if (flags.Given("--mount")) return Config::Files::kMount;
  return flags.Given("--no-mount") ? Config::Files::kNone : Config::Files::kEither;
}

absl::StatusOr<std::string> ParseFleetName(const std::string& text) {
  const bool plain = !text.empty() && PrintableWithin(text, 64) == text &&
                     text.find_first_of("/@") == std::string::npos;
  if (plain) return text;
  return Invalid("{} is not a name of up to 64 printable bytes, without '/' and '@'", Quote(text));
}

void DeclareHost(Options& flags, Config& config) {
  const auto parse_interval = [](const std::string& text) -> absl::StatusOr<Clock::duration> {
    ACCEL_ASSIGN(const uint64_t ns, ParseDurationNs(text));
    if (ns >= 10'000'000 && ns <= 600'000'000'000) return std::chrono::nanoseconds(ns);
    return Invalid("{} is not a time from 10ms to 10m", Quote(text));
  };
  flags.Parsed("--host", "NAME", config.host.name, ParseFleetName,
               "What bills call this host. Default: its own name");
  flags.Parsed("--cluster", "NAME", config.host.cluster, ParseFleetName,
               "Whose ids its scheduler's jobs have, unless their labels say");
  flags.Parsed("--fleet", "URL", config.fleet, ParseFleetUrl,
               "Send the history to this PostgreSQL too");
  flags.Parsed("--fleet-interval", "TIME", config.fleet_interval, parse_interval,
               "How often. Default: 5m");
}

void DeclareServing(Options& flags, Config& config, bool& no_mount, bool& no_state) {
  using std::chrono::milliseconds;
  flags.Text(
      "--mount", "DIR", config.mount,
      "Default: /mnt/accel for root, else $XDG_RUNTIME_DIR/accel; --tree there if that fails");
  flags.Text("--tree", "DIR", config.mount, "Keep the files there as ordinary ones, with no mount");
  flags.Flag("--no-mount", no_mount, "Mount nothing; without --tree, serve no files");
  flags.Text("--socket", "PATH", config.socket,
             "Default: /run/accel/accel.sock for root, else $XDG_RUNTIME_DIR/accel.sock");
  flags.Text("--state", "DIR", config.state,
             "Keep totals and history there. Default for a real source on the default socket: "
             "/var/lib/accelstat for root, else ~/.local/state/accelstat");
  flags.Flag("--no-state", no_state, "Keep no state, even for a real source");
  flags.Value(
      "--listen", "HOST:PORT",
      [&config](const std::string& text) { return ParseListen(text, config.http); },
      "Serve /metrics and /healthz there. Default: off");
  flags.Number("--max-uid-series", "N", config.http.max_uid_series, 0, kMaxUids,
               "Uids with a series of their own in /metrics, for each device. Default: 1000");
  flags.Number("--max-job-series", "N", config.max_job_series, 0, kMaxJobs,
               "The same for jobs. Default: 500");
  flags.Parsed("--admin-group", "GROUP", config.admin_group, FindGroup,
               "Its members may clear files and control the device");
  flags.Parsed("--max-age", "TIME", config.device.max_age, TimeOfAtLeast({}),
               "How old a read may be; 0 asks the firmware each time. Default: 10ms");
  flags.Parsed("--poll", "TIME", config.device.poll_interval, TimeOfAtLeast(milliseconds(1)),
               "How often to ask a device when nobody reads. Default: 1s");
  flags.Parsed("--watchdog", "TIME", config.device.watchdog, TimeOfAtLeast(milliseconds(100)),
               "How long firmware may be silent before it is restarted. Default: 5s");
  flags.Parsed("--memory-quota", "SIZE", config.device.quota, ParseQuota,
               "For each uid on each device: bytes (512M), or a share of each pool (25%). Default: "
               "half of what others have left, and no limit for admins");
  flags.Parsed("--lifeline", "FD", config.lifeline, ParseLifeline,
               "Stop when this pipe is closed, as it is when the test that holds it ends");
  flags.Exclusive({"--mount", "--no-mount"});
  flags.Exclusive({"--mount", "--tree"});
  flags.Exclusive({"--state", "--no-state"});
}

}  // namespace

std::variant<Config, int> ParseConfig(int argc, char** argv) {
  Config config;
  uint32_t metrics_version = 2;
  std::string speed = "1";
  bool idle = false, no_mount = false, no_state = false;
  CommandLine line("acceld",
                   "Serves the usage of simulated or real accelerators as files and over a socket.",
                   "acceld --chip rio --scenario contention --mount ./accel --socket ./accel.sock");
  Options& flags = line.options();
  DeclareServing(flags, config, no_mount, no_state);
  DeclareHost(flags, config);
  DeclareSources(flags, config);
  flags.Parsed("--chip", ChipChoices(), config.device.chip, LoadChip, "Default: janeiro");
  flags.Parsed("--gpu", GpuChoices(), config.gpu, LoadGpu,
               "Simulate this GPU, with an NVML of its own");
  flags.Number("--metrics-version", "1|2", metrics_version, 1, 2, "Default: 2");
  flags.Number("--devices", "N", config.devices, 1, kMaxDevices, "Default: 1");
  const auto set_speed = [&speed](const std::string& text) {
    speed = text;
    return ParseSpeed(text).status();
  };
  flags.Value("--speed", "X|max", set_speed,
              "Simulated seconds a second; 0 holds time until 'accelctl advance'. Default: 1");
  flags.Parsed("--clock", "DATE", config.device.clock_start, ParseClockStart,
               "Book the history by simulated time, which begins at this date");
  flags.Text("--scenario", "FILE", config.scenario,
             "A scenario file, or the name of a shipped one");
  flags.Flag("--idle", idle, "Run only what clients submit");
  flags.Texts("--replay", "FILE", config.replay_files, "Serve the totals of these dumps");
  flags.Parsed("--form", "pages|packed", config.replay_form, ParseDumpForm,
               "The layout of the dumps. Default: detected");
  flags.Flag("--loop", config.replay_loop, "Replay recordings over and over, in recorded time");
  flags.Texts("--device", "PATH", config.device_paths, "Attach to firmware that is running");
  flags.Exclusive({"--scenario", "--idle", "--replay", "--device"});
  flags.Exclusive({"--clock", "--replay", "--device"});
  for (const char* own : {"--devices", "--metrics-version", "--speed"}) {
    flags.Exclusive({own, "--device"});
  }
  for (const char* other :
       {"--chip", "--metrics-version", "--source", "--replay", "--device", "--memory-quota"}) {
    flags.Exclusive({"--gpu", other});
  }
  if (const std::optional<int> status = line.Parse(argc, argv)) return *status;
  config.files = FilesAskedFor(flags);
  if (config.replay_files.empty() && (config.replay_loop || flags.Given("--form"))) {
    return line.WrongUsage("--loop and --form need --replay");
  }
  if (!config.replay_files.empty() && !config.state.empty()) {
    return line.WrongUsage(
        "--replay cannot go with --state: each restart would count the buffers again");
  }
  if (const absl::Status status = SettleSources(flags, config); !status.ok()) {
    return line.WrongUsage(Message(status));
  }
  if (const absl::Status status = no_state ? absl::OkStatus() : SettleState(config); !status.ok()) {
    return line.WrongUsage(Message(status));
  }
  if (!config.fleet.empty() && config.state.empty()) {
    return line.WrongUsage(
        "--fleet needs a state, in which usage waits for the server; give --state DIR");
  }
  if (flags.Given("--speed")) config.speed = *ParseSpeed(speed);
  config.chip_given = flags.Given("--chip");
  if (config.device_paths.size() > kMaxDevices) {
    return line.WrongUsage(fmt::format("--device: at most {} paths", kMaxDevices));
  }
  config.firmware_args = {"--chip", config.device.chip->stored, "--speed",
                          speed,    "--metrics-version",        std::to_string(metrics_version)};
  if (config.device.clock_start) {
    config.firmware_args.insert(
        config.firmware_args.end(),
        {"--minute-offset", std::to_string(*config.device.clock_start % 60 * 1'000'000'000)});
  }
  if (idle) config.firmware_args.emplace_back("--idle");
  if (flags.Given("--scenario")) {
    config.firmware_args.insert(config.firmware_args.end(), {"--scenario", config.scenario});
  }
  return config;
}

}  // namespace accelstat
