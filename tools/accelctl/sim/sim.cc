#include "tools/accelctl/sim/sim.h"

#include "firmware-sim/engine/trace_writer.h"
#include "firmware-sim/workload/scenario.h"

namespace accelstat {

namespace {

constexpr size_t kMaxSimFiles = 256;

struct InputKind {
  const char* name;
  decltype(&SimulateScenario) simulate;
  TraceWriter::TimeUnit unit;
  std::vector<std::string> options;  // Those that mean something for it, besides --trace.
};

const InputKind kScenarioInput = {
    "a scenario",
    SimulateScenario,
    TraceWriter::TimeUnit::kNanoseconds,
    {"--chip", "--duration", "--metrics-version", "--record", "--trace-detail"}};
const InputKind kProgramInput = {
    "an EQueue program", SimulateProgram, TraceWriter::TimeUnit::kCycles, {}};
const InputKind kNetworkInput = {
    "a network",
    SimulateNetwork,
    TraceWriter::TimeUnit::kCycles,
    {"--chip", "--config", "--array", "--dataflow", "--sram", "--bandwidth", "--energy", "--model",
     "--report", "--dim", "--input-bytes", "--output-bytes", "--layers", "--csv"}};

const InputKind& KindOf(const std::string& file) {
  const std::string name = Lower(file);
  if (name.ends_with(".toml") || std::ranges::count(BuiltinScenarioNames(), name) > 0)
    return kScenarioInput;
  return name.ends_with(".mlir") || name.ends_with(".mlir.gz") ? kProgramInput : kNetworkInput;
}

// What is wrong with the options, for this kind of input.
absl::Status CheckSimOptions(const Options& options, const SimArgs& args, const InputKind& kind,
                             bool json) {
  if (args.files.size() > kMaxSimFiles)
    return Invalid("more than the limit of {} files", kMaxSimFiles);
  if (args.csv && json) return Invalid("--csv and --json exclude each other");
  for (size_t i = 0; args.files.size() > 1 && i < args.files.size(); ++i) {
    if (const InputKind& own = KindOf(args.files[i]); &own != &kNetworkInput) {
      return Invalid("{} is {}; only networks can be compared", Quote(args.files[i]), own.name);
    }
    for (const char* option : {"--trace", "--report", "--layers"}) {
      if (options.Given(option)) return Invalid("{} takes only one file", option);
    }
  }
  for (const InputKind* other : {&kNetworkInput, &kScenarioInput}) {
    for (const std::string& option : other->options) {
      if (!options.Given(option) || std::ranges::count(kind.options, option) > 0) continue;
      const bool has_key = kind.simulate == SimulateScenario && option == "--dim";
      return Invalid("{} does not apply to {}{}", option, kind.name,
                     has_key ? "; give its tenant dims = { NAME = N }" : "");
    }
  }
  if (args.trace_detail && args.trace.empty()) return Invalid("--trace-detail needs --trace FILE");
  const std::vector<std::string> inputs = {args.files[0], args.design.config, args.design.energy};
  ACCEL_TRY(CheckOutputFile("--trace", args.trace, inputs));
  ACCEL_TRY(CheckOutputFile("--record", args.record, inputs));
  if (IsSameFile(args.record, args.trace)) return Invalid("--record needs a file of its own");
  return absl::OkStatus();
}

}  // namespace

Run DeclareSim(Options& options) {
  const auto args = std::make_shared<SimArgs>();
  options.Texts("file", "FILE", args->files,
                "An EQueue program (.mlir, .mlir.gz), a scenario (.toml or a shipped name), or a "
                "network (.tflite, .onnx, a topology CSV or a built-in name). Several networks get "
                "a row each");
  options.Flag("--layers", args->layers, "Network: show every layer and figure");
  options.Flag("--csv", args->csv, "Network: print the table as CSV");
  options.Text("--trace", "FILE", args->trace, "Write the timeline as Trace Event JSON");
  options.Flag("--trace-detail", args->trace_detail,
               "Scenario: trace each layer and transfer, however long the run");
  DeclareDesignOptions(options, args->design, DesignCount::kOne);
  DeclareDimOption(options, args->network_options);
  DeclareTrafficOptions(options, args->network_options);
  options.Text("--report", "DIR", args->report, "Network: write SCALE-Sim's three reports there");
  options.Parsed("--duration", "TIME", args->duration, ParseSeconds,
                 "Scenario: replace its duration");
  options.Number("--metrics-version", "1|2", args->metrics_version, 1, 2, "Scenario. Default: 2");
  options.Text("--record", "FILE", args->record, "Scenario: write its buffers as a recording");
  return [args, &options](const Globals& globals) -> absl::StatusOr<int> {
    const InputKind& kind = KindOf(args->files[0]);
    if (const absl::Status usable = CheckSimOptions(options, *args, kind, globals.json);
        !usable.ok()) {
      return WrongUsage(Message(usable));
    }
    std::unique_ptr<TraceWriter> trace;
    absl::StatusOr<int> result =
        kind.simulate(*args, globals.json, [&]() -> absl::StatusOr<Timeline*> {
          if (args->trace.empty()) return nullptr;
          ACCEL_ASSIGN(trace, TraceWriter::Create(args->trace, args->files[0], kind.unit));
          return trace.get();
        });
    // Also after an error: the timeline up to a deadlock is what explains it.
    if (trace) ACCEL_TRY(trace->Close());
    return result;
  };
}

}  // namespace accelstat
