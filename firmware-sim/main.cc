#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "firmware-sim/server/firmware.h"
#include "firmware-sim/workload/scenario.h"
#include "proto/base/cli/command_line.h"
#include "proto/base/file.h"
#include "proto/base/signals.h"
#include "proto/base/unix_socket.h"

namespace accelstat {
namespace {

struct ServeOptions {
  FirmwareOptions firmware;
  std::string scenario;
  int kept_scenario_fd = -1;
  bool idle = false, load_only = false, stand_in = false;
  std::string device_path;  // Where to listen for drivers.
  int driver_fd = -1;       // Or a connected socket; the firmware exits when it closes.
  std::string ledger_path;
};

void Sleep(std::span<pollfd> fds, Clock::duration time) {
  const auto ns = std::chrono::nanoseconds(time).count();
  const timespec limit{ns / 1'000'000'000, ns % 1'000'000'000};
  ppoll(fds.data(), fds.size(), time == Clock::duration::max() ? nullptr : &limit, nullptr);
}

// `driver` is the connection on which the next handoff will arrive.
void RunFirmware(std::unique_ptr<Firmware>& booted, FirmwareOptions options, int signals,
                 int listener, Fd driver) {
  const auto reboot_if_wanted = [&] {
    if (!booted->wants_reboot()) return false;
    options.start_ns = booted->now();
    booted = *Firmware::Boot(options);  // Cannot fail: these options have booted before.
    return true;
  };
  for (;;) {
    const Clock::duration idle = booted->Work();
    if (reboot_if_wanted()) continue;
    Firmware& firmware = *booted;
    if (firmware.told_to_shut_down()) return;
    pollfd fds[] = {{signals, POLLIN, 0},
                    {firmware.doorbell(), POLLIN, 0},
                    {driver.get(), POLLIN, 0},
                    {listener, POLLIN, 0}};
    Sleep(fds, idle);
    if (fds[0].revents != 0) return;
    if (fds[1].revents != 0) firmware.OnDoorbell();
    if (reboot_if_wanted()) continue;
    if (fds[2].revents != 0) {
      absl::StatusOr<link::Endpoint> endpoint = link::Endpoint::Accept(driver.get());
      if (endpoint.ok()) {
        firmware.Attach(*std::move(endpoint));
      } else if (!absl::IsCancelled(endpoint.status())) {
        spdlog::warn("refused a driver: {}", Message(endpoint.status()));
      } else if (listener < 0) {
        return;
      }
      if (listener >= 0) driver.Reset();
    } else if (fds[3].revents != 0) {
      driver.Reset(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
    }
  }
}

// Runs firmware until SIGINT, SIGTERM or a shutdown command.
absl::Status Serve(ServeOptions& options) {
  if (options.stand_in) return ReadToEnd(options.driver_fd, 1).status();
  if (!options.idle) {
    const Chip& chip = *options.firmware.chip;
    if (options.scenario.empty()) options.scenario = chip.has_host_link() ? "light" : "default";
    const int kept = options.kept_scenario_fd;
    ACCEL_ASSIGN(options.firmware.scenario, kept >= 0
                                                ? LoadScenarioOnce(options.scenario, kept, chip)
                                                : LoadScenario(options.scenario, chip));
  }
  for (const std::string& warning : options.firmware.scenario.warnings) spdlog::warn(warning);
  if (options.load_only) return absl::OkStatus();
  if (options.kept_scenario_fd < 0 && !options.firmware.scenario.for_daemon.stated().empty()) {
    return Invalid("{}: a tenant with 'busy' is served by the daemon; use acceld --scenario",
                   Printable(options.scenario));
  }
  ACCEL_ASSIGN(const Fd signals, SignalFd(StopSignals()));
  // Even a stopped firmware must not outlive the daemon that started it.
  if (options.driver_fd >= 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
  ACCEL_ASSIGN(auto firmware, Firmware::Boot(options.firmware));
  std::optional<UnixListener> listener;
  if (options.driver_fd < 0) {
    ACCEL_ASSIGN(auto made, UnixListener::Create(options.device_path, SOCK_SEQPACKET, 0600));
    listener.emplace(std::move(made));
  }
  // Opened now, so that a bad path fails at the start and not when the totals are due.
  std::optional<FileWriter> ledger;
  if (!options.ledger_path.empty()) {
    ACCEL_ASSIGN(ledger, FileWriter::Create(options.ledger_path));
  }
  if (listener) {
    fmt::print("ready: simulated {} at {}\n", options.firmware.chip->name,
               Printable(options.device_path));
    std::fflush(stdout);
  }
  RunFirmware(firmware, options.firmware, signals.get(), listener ? listener->fd() : -1,
              Fd(options.driver_fd));
  if (!ledger) return absl::OkStatus();
  ledger->Write(firmware->Ledger());
  return ledger->Close();
}

int Main(int argc, char** argv) {
  ServeOptions options;
  CommandLine line("accel-fwsim", "Simulated accelerator firmware, for acceld to attach to.",
                   "accel-fwsim --device /tmp/accel0 --chip rio --ledger totals.json");
  Options& flags = line.options();
  flags.Text("--device", "PATH", options.device_path, "The socket to wait for a driver on");
  flags.Number("--driver-fd", "N", options.driver_fd, 0, 1 << 20,
               "Or a socket already connected to the driver, as acceld passes one");
  flags.Parsed("--chip", ChipChoices(), options.firmware.chip, LoadChip, "Default: janeiro");
  flags.Number("--metrics-version", "1|2", options.firmware.metrics_version, 1, 2, "Default: 2");
  flags.Parsed("--speed", "X|max", options.firmware.speed, ParseSpeed,
               "Simulated seconds a second; 0 holds time still. Default: 1");
  flags.Text("--scenario", "FILE", options.scenario,
             "A scenario file, or the name of a shipped one");
  flags.Number("--kept-scenario-fd", "N", options.kept_scenario_fd, 0, 1 << 20,
               "A file to keep the scenario in if it is empty, and else to take it from");
  flags.Number("--resume-at", "NS", options.firmware.start_ns, 0, INT64_MAX,
               "Go on from this simulated time, as after a restart");
  flags.Number(
      "--minute-offset", "NS", options.firmware.minute_offset_ns, 0, model::kMinute - 1,
      "Wait for a report at the end of each minute with usage; time 0 is this far into one");
  flags.Flag("--idle", options.idle, "Run only what clients submit");
  flags.Flag("--load-only", options.load_only, "Keep the scenario and exit, for a virtual GPU");
  flags.Flag("--stand-in", options.stand_in, "Only be a process, whose pid a virtual GPU shows");
  flags.Text("--ledger", "FILE", options.ledger_path, "Write the firmware's own totals at exit");
  flags.Exclusive({"--scenario", "--idle"});
  flags.Exclusive({"--device", "--driver-fd"});
  if (const std::optional<int> status = line.Parse(argc, argv)) return *status;
  if (options.device_path.empty() && options.driver_fd < 0) {
    return line.WrongUsage("--device PATH is required");
  }
  LogToStderr("accel-fwsim");
  return line.ExitStatus(Serve(options));
}

}  // namespace
}  // namespace accelstat

int main(int argc, char** argv) { return accelstat::Main(argc, argv); }
