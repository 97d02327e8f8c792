#include "tools/accelctl/command.h"

namespace accelstat {

Run DeclareAdvance(Options& options);
Run DeclareBackup(Options& options);
Run DeclareClear(Options& options);
Run DeclareDecode(Options& options);
Run DeclareElf(Options& options);
Run DeclareEncode(Options& options);
Run DeclareFleet(Options& options);
Run DeclareGet(Options& options);
Run DeclareJob(Options& options);
Run DeclareJobs(Options& options);
Run DeclareLabel(Options& options);
Run DeclareLower(Options& options);
Run DeclareMem(Options& options);
Run DeclareInject(Options& options);
Run DeclareRecord(Options& options);
Run DeclareReport(Options& options);
Run DeclareStatus(Options& options);
Run DeclareReplay(Options& options);
Run DeclareRun(Options& options);
Run DeclareSim(Options& options);
Run DeclareSweep(Options& options);
Run DeclareStats(Options& options);
Run DeclareExec(Options& options);
Run DeclareStat(Options& options);
Run DeclareTop(Options& options);
Run DeclareProbes(Options& options);
Run DeclareSnoop(Options& options);
Run DeclareUse(Options& options);
Run DeclareWait(Options& options);
Run DeclareWatch(Options& options);

namespace {

// The global options that a command uses, and so shows in its help.
constexpr const char* kOnDevice = "--socket --json --device";
constexpr const char* kOffline = "--json";

struct Command {
  const char* name;
  Run (*declare)(Options&);
  const char* summary;
  const char* example;
  const char* globals = kOnDevice;
};

// clang-format off
constexpr Command kCommands[] = {
  {"stats", DeclareStats, "Show a device's lifetime totals", "stats --json"},
  {"get", DeclareGet, "Print one file's text", "get tpu_usage"},
  {"clear", DeclareClear, "Clear one file; lifetime totals stay", "clear inference_count"},
  {"watch", DeclareWatch, "Print a line for each change", "watch --interval 200ms"},
  {"mem", DeclareMem, "Show what fills the device's memory", "mem dram --blocks"},
  {"advance", DeclareAdvance, "Step simulated time", "advance 1.5s"},
  {"wait", DeclareWait, "Wait for the scenario to end", "wait --timeout 30s"},
  {"top", DeclareTop, "Watch the devices, users and processes live", "top --once"},
  {"stat", DeclareStat, "Run a command, and show what the device did meanwhile", "stat -- ./infer"},
  {"exec", DeclareExec, "Run a command with the device at a phone's sysfs paths, or in its NVML",
   "exec --replay dump.bin -- cat /sys/class/edgetpu/edgetpu-soc/device/tpu_usage",
   "--socket"},
  {"status", DeclareStatus, "Show each device's health; exit 1 if one is unwell", "status"},
  {"inject", DeclareInject, "Make the firmware or a virtual GPU fail", "inject hang --time 2s"},
  {"report", DeclareReport, "Show past time, energy and cost, or write an invoice",
   "report --per account --by month --tz Europe/Berlin --prices prices.toml"},
  {"job", DeclareJob, "Show what one job held and used", "job slurm:4211"},
  {"jobs", DeclareJobs, "List the latest jobs, or the idlest", "jobs --idle --since 7d"},
  {"label", DeclareLabel, "Give a job its name, account, owner and devices",
   "label slurm:4211 account=physics owner=1540 devices=0,1", "--socket"},
  {"fleet", DeclareFleet, "Set up one bill for many hosts, and see how far each has come",
   "fleet status postgresql://billing@db/accelstat", kOffline},
  {"backup", DeclareBackup, "Copy the daemon's totals and history to a file", "backup usage.db",
   "--socket --json"},
  {"record", DeclareRecord, "Capture what a device reports", "record run.rec --duration 10s"},
  {"run", DeclareRun, "Run a network on the device", "run mobilenet --count 100"},
  {"use", DeclareUse, "State a simulated device's usage, in place of running it",
   "use --uid 1001 --job slurm:7 --busy 25% --memory 30GiB --duration 2h"},
  {"replay", DeclareReplay, "Show the usage files after some dumps", "replay --chip rio dump.bin",
   kOffline},
  {"decode", DeclareDecode, "List a dump's records in words", "decode dump.bin > dump.txt",
   kOffline},
  {"encode", DeclareEncode, "Turn such words back into buffers", "encode dump.txt -o dump.bin",
   kOffline},
  {"sim", DeclareSim, "Simulate a network, a program or a scenario", "sim mobilenet --array 32x32",
   kOffline},
  {"sweep", DeclareSweep, "Simulate a network on many designs, and mark the best",
   "sweep mobilenet --array 16x16,32x32 --dataflow all --sram 64,256 --bandwidth 4,16", kOffline},
  {"lower", DeclareLower, "Lower a layer to a systolic array, stage by stage",
   "lower mobilenet --layer 0 --array 8x8", kOffline},
  {"elf", DeclareElf, "Show the program memory that core ELFs need", "elf build/ --symbols",
   kOffline},
  {"probes", DeclareProbes, "Write, check and read control traces", "probes check trace.ct",
   kOffline},
  {"snoop", DeclareSnoop, "Trace the daemon's latencies with BPF", "snoop --duration 5",
   "--socket --json"},
};
// clang-format on

// The history also knows the devices of a saved state, so its commands look a name up for
// themselves.
absl::StatusOr<int> RunOnDevice(const Run& run, Globals globals, bool is_report) {
  if (!globals.device_name.empty() && !is_report) {
    ACCEL_ASSIGN(Client client, globals.Connect());
    ACCEL_ASSIGN(const accel::v1::DeviceList list, client.Devices());
    ACCEL_TRY(globals.FindDevice(list));
  }
  return run(globals);
}

int Main(int argc, char** argv) {
  Globals globals;
  CommandLine line("accelctl", "Queries acceld, and works with dumps and workloads without it.",
                   "accelctl stats");
  Options& options = line.options();
  options.Text("--socket", "PATH", globals.socket,
               "The daemon's socket. Default: $ACCEL_SOCKET, or your own, or the system's");
  options.Flag("--json", globals.json, "Print JSON; a stream is one value a line");
  const auto set_device = [&globals](const std::string& text) {
    globals.device = ParseInteger<uint32_t>(text);
    globals.device_name = globals.device ? "" : text;
    const bool may_be_name = text.find_first_not_of("-0123456789") != std::string::npos;
    return globals.device || may_be_name ? absl::OkStatus()
                                         : Invalid("{} is no device's number", Quote(text));
  };
  options.Value(
      "--device", "N|ID", set_device,
      "A device, by its number, UUID or PCI address. Default: 0, or all where that makes sense");
  std::vector<std::pair<const Options*, Run>> commands;
  for (const Command& command : kCommands) {
    Options& own =
        options.Command(command.name, command.summary, fmt::format("accelctl {}", command.example));
    own.ShowGlobals(Split(command.globals, ' '));
    commands.emplace_back(&own, command.declare(own));
  }
  static char help[] = "--help";
  if (argc == 2 && std::string_view(argv[1]) == "help") argv[1] = help;
  if (const std::optional<int> status = line.Parse(argc, argv)) return *status;
  const auto chosen = std::find_if(commands.begin(), commands.end(),
                                   [](const auto& command) { return command.first->chosen(); });
  try {
    const std::string_view name = kCommands[chosen - commands.begin()].name;
    const bool is_report = name == "report" || name == "job" || name == "jobs";
    const absl::StatusOr<int> result = RunOnDevice(chosen->second, globals, is_report);
    if (!result.ok()) return line.ExitStatus(result.status());
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return *result;
    return line.ExitStatus(SystemError("cannot write the output"));
  } catch (const std::system_error& error) {  // How fmt reports a full disk.
    return line.ExitStatus(absl::UnavailableError(error.what()));
  }
}

}  // namespace
}  // namespace accelstat

int main(int argc, char** argv) { return accelstat::Main(argc, argv); }
