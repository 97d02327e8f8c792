#include <filesystem>

#include "accelstat/context.h"
#include "accelstat/tracer.h"
#include "firmware-sim/workload/placement.h"
#include "proto/abi/framing.h"
#include "proto/abi/priority.h"
#include "proto/base/file.h"
#include "tools/accelctl/network_input.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/progress.h"
#include "tools/probes/compile.h"

namespace accelstat {

namespace {

struct RunArgs {
  std::string network;
  NetworkOptions network_options;
  uint64_t count = 1;
  Priority priority = Priority::kNormal;
  bool all_clusters = false;
  std::optional<int32_t> as_uid;
  std::string job;
  bool step = false;
  std::vector<std::string> programs;
  std::string script;
  std::string metric_set;
  Tracer::Options tracing;
};

struct RunResult {
  std::vector<accel::v1::Program> programs;
  std::vector<uint64_t> latencies_ns;
  uint64_t cycles = 0;
  uint64_t wall_ns = 0;
  accel::v1::ContextInfo context;
  std::optional<Tracer> tracer;
  std::string script;  // The file of the probes, given or generated.

  // The nearest-rank percentile. The latencies must be sorted.
  uint64_t Percentile(size_t percent) const {
    return latencies_ns[(latencies_ns.size() * percent + 99) / 100 - 1];
  }
};

accel::v1::LoadNetworkRequest NetworkMessage(const Network& network) {
  accel::v1::LoadNetworkRequest message;
  for (const Layer& placed : network.layers) {
    const Layer layer = AsSent(placed);
    accel::v1::Layer& shape = *message.add_layers();
    shape.set_m(static_cast<uint32_t>(layer.m));
    shape.set_n(static_cast<uint32_t>(layer.n));
    shape.set_k(static_cast<uint32_t>(layer.k));
    shape.set_input_bytes(layer.input_elements);
    if (layer.repeats != 1) shape.set_repeats(static_cast<uint32_t>(layer.repeats));
    if (layer.weight_sets != 1) shape.set_weight_sets(static_cast<uint32_t>(layer.weight_sets));
    if (layer.output_depth != 1) shape.set_output_depth(static_cast<uint32_t>(layer.output_depth));
    shape.set_weight_bits(layer.placement.weight_bits);
    shape.set_input_on_chip(layer.placement.input_on_chip != 0);
    shape.set_output_on_chip(layer.placement.output_on_chip != 0);
  }
  message.set_input_bytes(network.input_bytes);
  message.set_output_bytes(network.output_bytes);
  return message;
}

void WarnIfTimeIsHeld(Client& client, uint32_t device) {
  const absl::StatusOr<accel::v1::DeviceList> list = client.Devices(device);
  if (!list.ok() || !list->devices(static_cast<int>(device)).health().time_held()) return;
  Warn(
      "waiting, because the device's time is held (--speed 0); add --step, or run 'accelctl "
      "advance TIME'");
}

// `on_slow` is called once, if a job takes a while.
absl::Status RunJobs(const RunArgs& args, DeviceContext& context, uint64_t network,
                     std::function<void()> on_slow, RunResult& result) {
  using Submit = accel::v1::SubmitRequest;
  constexpr Submit::Priority kOnTheWire[] = {Submit::LOW, Submit::NORMAL, Submit::HIGH,
                                             Submit::REALTIME};
  Submit submit;
  submit.set_network(network);
  submit.set_priority(kOnTheWire[static_cast<size_t>(args.priority)]);
  submit.set_all_clusters(args.all_clusters);
  submit.set_step(args.step);
  const Clock::time_point start = Clock::now();
  Progress progress;
  for (uint64_t done = 0; done < args.count; ++done) {
    ACCEL_ASSIGN(const uint64_t id, context.Submit(submit));
    absl::StatusOr<accel::v1::Job> job;
    do {
      progress.Show(static_cast<double>(done) / static_cast<double>(args.count),
                    fmt::format("{} of {}, {:.0f} s", done, args.count,
                                std::chrono::duration<double>(Clock::now() - start).count()));
      job = context.Wait(id, std::chrono::milliseconds(250));
      if (absl::IsDeadlineExceeded(job.status()) && on_slow) std::exchange(on_slow, nullptr)();
    } while (absl::IsDeadlineExceeded(job.status()));
    if (!job.ok())
      return At(fmt::format("after {} of {} inferences", done, args.count), job.status());
    if (result.tracer) ACCEL_TRY(result.tracer->Save(*job));
    result.latencies_ns.push_back(job->latency_ns());
    result.cycles += job->cycles();
  }
  result.wall_ns = ToNs(Clock::now() - start);
  std::sort(result.latencies_ns.begin(), result.latencies_ns.end());
  return absl::OkStatus();
}

absl::Status StartTracing(const RunArgs& args, const Network& network, DeviceContext& context,
                          RunResult& result) {
  std::string text;
  result.script = args.script;
  if (args.metric_set.empty()) {
    ACCEL_ASSIGN(text, ReadFile(args.script, kMaxScriptBytes));
  } else {
    std::vector<std::string> names;
    names.reserve(network.layers.size());
    for (const Layer& layer : network.layers) names.push_back(layer.name);
    ACCEL_ASSIGN(text, GenerateProbeScript(names, args.metric_set));
    result.script = fmt::format("{}/aie_dtrace_ctx_{}_run_0.ct", args.tracing.folder, context.id());
  }
  ACCEL_ASSIGN(result.tracer,
               Tracer::Start(context, text, result.script, network.layers.size(), args.tracing));
  for (const std::string& warning : result.tracer->warnings()) Warn(warning);
  return args.metric_set.empty() ? absl::OkStatus() : WriteFile(result.script, text);
}

// A file, or the folder of the files for each run.
std::string DumpPath(const RunArgs& args, const RunResult& result) {
  return args.tracing.per_run ? args.tracing.folder : result.tracer->path();
}

void PrintRunJson(const RunArgs& args, const Network& network, const RunResult& result) {
  const JsonValue latency = {{"min", result.latencies_ns.front()},
                             {"p50", result.Percentile(50)},
                             {"p90", result.Percentile(90)},
                             {"p99", result.Percentile(99)},
                             {"max", result.Percentile(100)}};
  JsonValue json = {{"network", args.network},
                    {"uid", result.context.uid()},
                    {"count", args.count},
                    {"total_cycles", result.cycles},
                    {"wall_time_ns", result.wall_ns},
                    {"latency_ns", latency},
                    {"peak_memory_bytes", result.context.peak_memory_bytes()},
                    {"programs", JsonArray(result.programs, MessageJson)}};
  if (result.tracer) json.update({{"script", result.script}, {"dump", DumpPath(args, result)}});
  AddNetworkFacts(network, json);
  PrintJson(json);
}

void PrintRunText(const RunArgs& args, const RunResult& result) {
  const auto time = [](uint64_t ns) { return FormatDurationNs(static_cast<double>(ns)); };
  fmt::print("{}: {} inference{} as uid {}\n", Printable(args.network), args.count,
             args.count > 1 ? "s" : "", result.context.uid());
  fmt::print("run time        {}\n", time(result.wall_ns));
  for (const auto& program : result.programs) {
    fmt::print("program memory  {} of {} bytes, {}\n", program.program_memory_bytes(),
               program.limit_bytes(), program.name());
  }
  fmt::print("latency         p50 {}, p90 {}, p99 {}, max {} (simulated)\n",
             time(result.Percentile(50)), time(result.Percentile(90)), time(result.Percentile(99)),
             time(result.Percentile(100)));
  fmt::print("cycles          {} ({} each)\n", result.cycles, result.cycles / args.count);
  fmt::print("peak memory     {} bytes\n", result.context.peak_memory_bytes());
  if (!result.tracer) return;
  fmt::print("script          {}\ndump            {}\n", Printable(result.script),
             Printable(DumpPath(args, result)));
}

absl::StatusOr<int> RunNetwork(const RunArgs& args, const Globals& globals) {
  NetworkOptions options = args.network_options;
  ACCEL_ASSIGN(Network network, LoadNetworkAndWarn(args.network, {.dims = options.dims}));
  ACCEL_ASSIGN(Client client, globals.Connect());
  const uint32_t device = globals.device_or_first();
  accel::v1::OpenContextRequest owner;
  if (args.as_uid) owner.set_uid(static_cast<uint32_t>(*args.as_uid));
  if (!args.job.empty()) owner.set_job(args.job);
  ACCEL_ASSIGN(DeviceContext context, DeviceContext::OpenFor(owner, client, device));
  ACCEL_ASSIGN(const accel::v1::DeviceList list, client.Devices());
  for (const accel::v1::Device& listed : list.devices()) {
    if (listed.index() != device) continue;
    ACCEL_ASSIGN(options.chip, ChipOf(listed));
  }
  ApplyOptions(options, network);
  ACCEL_TRY(CheckRunsOnChip(network));
  if (const std::string ops = HostOpsText(network); !ops.empty()) {
    Warn("only the chip's part is run; its host would run these ops: " + ops);
  }
  RunResult result;
  for (const std::string& path : args.programs) {
    ACCEL_ASSIGN(const std::string elf, ReadFile(path, kMaxFrameBytes));
    ACCEL_ASSIGN(result.programs.emplace_back(),
                 context.LoadProgram(std::filesystem::path(path).filename(), elf));
  }
  ACCEL_ASSIGN(const accel::v1::Network loaded, context.LoadNetwork(NetworkMessage(network)));
  if (!args.script.empty() || !args.metric_set.empty())
    ACCEL_TRY(StartTracing(args, network, context, result));
  const auto on_slow = [&] {
    if (!args.step) WarnIfTimeIsHeld(client, device);
  };
  ACCEL_TRY(RunJobs(args, context, loaded.id(), on_slow, result));
  ACCEL_ASSIGN(result.context, context.Close());
  if (globals.json) {
    PrintRunJson(args, network, result);
  } else {
    PrintRunText(args, result);
  }
  return 0;
}

}  // namespace

Run DeclareRun(Options& options) {
  const auto args = std::make_shared<RunArgs>();
  options.Text("network", "NETWORK", args->network, kNetworkHelp);
  DeclareDimOption(options, args->network_options);
  DeclareTrafficOptions(options, args->network_options);
  options.Number("--count", "N", args->count, 1, 100'000'000,
                 "Inferences, one after another. Default: 1");
  options.Parsed("--priority", "P", args->priority, ParsePriority,
                 "low or normal; for admins also high or realtime");
  options.Flag("--all-clusters", args->all_clusters,
               "Join all of the chip's clusters for each job");
  options.Parsed("--as-uid", "N|NAME", args->as_uid, ParseUid, "For admins: charge that user");
  options.Text("--job", "JOB", args->job, "For admins: charge that job, such as slurm:7");
  options.Flag("--step", args->step, "For admins: if time is held, advance it until the jobs end");
  options.Texts("--program", "ELF", args->programs, "AI Engine programs to load first");
  options.Text("--probes", "SCRIPT", args->script, "Trace each inference with this CT script");
  options.Text("--metrics", "SET", args->metric_set, "Or with a script generated for this set");
  options.Text("--dump-dir", "DIR", args->tracing.folder, "Where traces go. Default: here");
  options.Flag("--per-run", args->tracing.per_run,
               "Write a file for each inference, and not one for all");
  options.Exclusive({"--probes", "--metrics"});
  return [args, &options](const Globals& globals) -> absl::StatusOr<int> {
    if ((args->tracing.per_run || options.Given("--dump-dir")) && args->script.empty() &&
        args->metric_set.empty()) {
      return WrongUsage("--per-run and --dump-dir need --probes or --metrics");
    }
    return RunNetwork(*args, globals);
  };
}

}  // namespace accelstat
