#include "firmware-sim/model/sweep.h"

#include "firmware-sim/model/array_config.h"
#include "proto/base/cores.h"
#include "proto/base/file.h"
#include "tools/accelctl/network_input.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/progress.h"
#include "tools/accelctl/sim/array_report.h"
#include "tools/accelctl/sim/design_options.h"
#include "tools/accelctl/sim/sweep_plot.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

constexpr int64_t kMaxSweepJobs = 1024;

struct SweepArgs {
  std::string file;
  DesignArgs design;
  NetworkOptions network_options;
  size_t jobs = UsableCores();
  bool csv = false;
  std::string plot;
};

absl::Status CheckSweepOptions(const SweepArgs& args, bool json) {
  if (args.csv && json) return Invalid("--csv and --json exclude each other");
  if (const Chip& chip = *args.design.chip; chip.has_host_link()) {
    return Invalid("a sweep needs DRAM, which {} lacks; use --array {}x{} in place of --chip",
                   chip.name, chip.array_rows, chip.array_columns);
  }
  ACCEL_TRY(
      CheckOutputFile("--plot", args.plot, {args.file, args.design.config, args.design.energy}));
  for (const char* other : {".png", ".pdf", ".jpg", ".jpeg"}) {
    if (Lower(args.plot).ends_with(other))
      return Invalid("--plot draws SVG only; name a .svg file");
  }
  return CheckDesignOptions(args.design);
}

std::string BandwidthText(const ArrayShape& array, const char* if_none) {
  return array.has_bandwidth() ? fmt::format("{}", *array.srams->bandwidth) : if_none;
}

std::string SweepText(const Network& network, const std::vector<SweepPoint>& points) {
  Table table("lllrrrrrrrrrrr",
              {"", "array", "dataflow", "sram KB", "bandwidth", "cycles", "fill", "stalled",
               "drain", "overall %", "dram bytes", "energy uJ", "size", "bound by"});
  bool minimum = false;
  for (const SweepPoint* point : FastestFirst(points)) {
    const auto& [array, usage, energy_pj, unbeaten] = *point;
    minimum = minimum || !array.srams;
    table.Add(
        {unbeaten ? "*" : "", fmt::format("{}x{}", array.rows, array.columns),
         std::string(DataflowName(array.dataflow)), array.srams ? SramText(array.srams->kb) : "-",
         BandwidthText(array, "-"), std::to_string(usage.cycles), std::to_string(usage.fill_cycles),
         std::to_string(usage.stall_cycles), std::to_string(usage.drain_cycles),
         fmt::format("{:.2f}", ArrayUtilization(usage, array).overall),
         std::to_string(usage.dram_read_bytes + usage.dram_written_bytes), Microjoules(energy_pj),
         fmt::format("{:.0f}", std::ceil(SizeKb(array))), BoundName(usage)});
  }
  if (std::ranges::none_of(points, &ArrayShape::has_bandwidth, &SweepPoint::array))
    table.Hide({"fill", "drain"});
  return fmt::format(
      "{} on {} simulated design{}, fastest first\n\n{}\n"
      "* No other design beats it in all of cycles, estimated energy and size.\n"
      "Size is the SRAMs' KB, with 8 processing elements counted as 1 KB.\n{}",
      Printable(network.name), points.size(), points.size() > 1 ? "s" : "", table.Text(),
      minimum ? "Without an SRAM size, dram bytes are the minimum; --sram KB sets one.\n" : "");
}

std::string SweepCsv(const std::vector<SweepPoint>& points) {
  std::string text =
      "rows,columns,dataflow,ifmap_sram_kb,filter_sram_kb,ofmap_sram_kb,bandwidth,total_cycles,"
      "stall_cycles,fill_cycles,drain_cycles,overall_util_percent,dram_read_bytes,"
      "dram_written_bytes,energy_pj,bound,pareto,size_kb\n";
  for (const auto& [array, usage, energy_pj, unbeaten] : points) {
    const auto kb = [](uint64_t size) { return std::to_string(size); };
    text += fmt::format(
        "{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}\n", array.rows, array.columns,
        DataflowName(array.dataflow), array.srams ? JoinEach(array.srams->kb, ",", kb) : ",,",
        BandwidthText(array, ""), usage.cycles, usage.stall_cycles, usage.fill_cycles,
        usage.drain_cycles, ArrayUtilization(usage, array).overall, usage.dram_read_bytes,
        usage.dram_written_bytes, energy_pj, BoundName(usage), unbeaten, SizeKb(array));
  }
  return text;
}

void PrintSweepJson(const Network& network, const SweepOptions& options,
                    const std::vector<SweepPoint>& points) {
  JsonValue summary = {{"network", network.name}, {"model", ModelName(options.model)}};
  AddNetworkFacts(network, summary);
  const auto design_json = [&options](const SweepPoint& point) {
    JsonValue json;
    AddDesign(point.array, json);
    json["total_cycles"] = point.usage.cycles;
    AddUsage(point.usage, point.array, json);
    AddEnergy(point.usage, point.array, options.energy, json);
    json["size_kb"] = SizeKb(point.array);
    json["pareto"] = point.unbeaten;
    return json;
  };
  LongJson().Add(summary).AddArray("designs", points, design_json).End();
}

absl::StatusOr<std::vector<SweepPoint>> SweepWithProgress(const Network& network,
                                                          const std::vector<ArrayShape>& designs,
                                                          SweepOptions options) {
  const size_t layers = network.layers.size();
  Progress progress;
  options.progress = [&](size_t done) {
    progress.Show(static_cast<double>(done) / static_cast<double>(layers * designs.size()),
                  fmt::format("{} of {} designs", done / layers, designs.size()));
  };
  return Sweep(network, designs, options);
}

absl::StatusOr<int> RunSweep(const SweepArgs& args, bool json) {
  if (const absl::Status usable = CheckSweepOptions(args, json); !usable.ok()) {
    return WrongUsage(Message(usable));
  }
  ACCEL_ASSIGN(const std::vector<ArrayShape> designs, LoadDesigns(args.design));
  SweepOptions options{.model = args.design.model, .threads = args.jobs};
  ACCEL_ASSIGN(options.energy, LoadEnergyOption(args.design));
  ACCEL_ASSIGN(const Network network, LoadNetworkAndWarn(args.file, args.network_options));
  ACCEL_ASSIGN(const std::vector<SweepPoint> points, SweepWithProgress(network, designs, options));
  // The figures come first, so that a bad path for the plot does not lose a long run.
  if (json) {
    PrintSweepJson(network, options, points);
  } else {
    fmt::print("{}", args.csv ? SweepCsv(points) : SweepText(network, points));
  }
  if (!args.plot.empty()) ACCEL_TRY(WriteFile(args.plot, SweepPlot(network.name, points)));
  return 0;
}

}  // namespace

Run DeclareSweep(Options& options) {
  const auto args = std::make_shared<SweepArgs>();
  options.Text("file", "FILE", args->file, kNetworkHelp);
  DeclareDesignOptions(options, args->design, DesignCount::kMany);
  DeclareDimOption(options, args->network_options);
  options.Flag("--csv", args->csv, "Print CSV");
  options.Text("--plot", "FILE.svg", args->plot, "Draw cycles against energy");
  options.Number("--jobs", "N", args->jobs, 1, kMaxSweepJobs,
                 "Threads. Default: one for each core");
  return [args](const Globals& globals) { return RunSweep(*args, globals.json); };
}

}  // namespace accelstat
