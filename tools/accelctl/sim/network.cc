#include <deque>
#include <filesystem>

#include "firmware-sim/model/array_sim.h"
#include "firmware-sim/workload/placement.h"
#include "tools/accelctl/progress.h"
#include "tools/accelctl/sim/array_report.h"
#include "tools/accelctl/sim/layer_tables.h"
#include "tools/accelctl/sim/model_report.h"
#include "tools/accelctl/sim/scalesim_reports.h"
#include "tools/accelctl/sim/sim.h"

namespace accelstat {
namespace {

absl::StatusOr<ArrayResult> RunOnArray(const SimArgs& args, const Network& network,
                                       const ArrayShape& array, const OpenTimeline& open) {
  ACCEL_ASSIGN(const ArrayWork work, MeasureWork(network, array, args.design.model));
  // Make the folder now, so that a bad path fails before a long run.
  std::error_code error;
  if (!args.report.empty()) std::filesystem::create_directories(args.report, error);
  if (error) {
    return Invalid("{}: cannot make the folder: {}", Printable(args.report), error.message());
  }
  ACCEL_ASSIGN(Timeline * timeline, open());
  if (timeline != nullptr && !work.traced_in_detail()) {
    const uint64_t transfers = work.most_transfers;
    Warn(fmt::format(
        "the trace has only the layers: {} folds{} are past its limit of {}", work.folds,
        transfers > 0 ? fmt::format(" and up to {} transfers", transfers) : "", kMaxTracedFolds));
  }
  Progress progress;
  return SimulateArray(network, array, args.design.model, timeline, [&](uint64_t done) {
    progress.Show(static_cast<double>(done) / static_cast<double>(work.folds),
                  fmt::format("{} of {} folds", done, work.folds));
  });
}

// Null if the user has described an array, and not a chip.
const Chip* ChipToTime(const DesignArgs& design) {
  return design.arrays.empty() && design.config.empty() ? design.chip : nullptr;
}

absl::StatusOr<Network> LoadForSim(const SimArgs& args, const std::string& file, bool json) {
  ACCEL_ASSIGN(NetworkOrCompiled found,
               LoadNetworkOrCompiled(file, "", {.dims = args.network_options.dims}));
  if (const auto* compiled = std::get_if<CompiledModel>(&found)) {
    if (args.files.size() == 1 && !args.csv) PrintCompiledModel(file, *compiled, json);
    std::fflush(stdout);
    return AskForUncompiled(file);
  }
  for (const std::string& warning : std::get<Network>(found).warnings) Warn(warning);
  return std::get<Network>(std::move(found));
}

// SRAMs that the user gives take the place of the chip's own memory for activations.
Network PlacedForSim(const SimArgs& args, const ArrayShape& array, Network network) {
  NetworkOptions options = args.network_options;
  options.chip = ChipToTime(args.design);
  if (options.chip == nullptr || array.srams)
    return WithinRoom(std::move(network), array.activation_bytes());
  ApplyOptions(options, network);
  return network;
}

void PrintReports(const SimArgs& args, const std::vector<ArrayReport>& reports, bool json) {
  const ArrayReport& first = reports.front();
  if (json && reports.size() == 1) return first.PrintJson();
  if (json) {
    for (const ArrayReport& report : reports) {
      fmt::print("{}", &report == &first ? '[' : ',');
      report.PrintJson();
    }
    return fmt::print("]\n");
  }
  if (reports.size() == 1)
    return fmt::print("{}", args.csv ? LayersCsv(first) : first.Text(args.layers));
  if (!args.csv)
    fmt::print("estimates for {}{}\n\n", first.latency ? first.latency->chip.name + ", " : "",
               first.DesignText());
  fmt::print("{}", NetworksTable(reports, args.csv));
}

}  // namespace

absl::StatusOr<int> SimulateNetwork(const SimArgs& args, bool json, const OpenTimeline& open) {
  if (const absl::Status usable = CheckDesignOptions(args.design); !usable.ok()) {
    return WrongUsage(Message(usable));
  }
  ACCEL_ASSIGN(const std::vector<ArrayShape> designs, LoadDesigns(args.design));
  ACCEL_ASSIGN(const EnergyTable energy, LoadEnergyOption(args.design));
  const NetworkOptions& options = args.network_options;
  if (!args.design.chip->has_host_link() && (options.input_bytes > 0 || options.output_bytes > 0)) {
    Warn(
        "--input-bytes and --output-bytes matter only on a chip with a host link, such as --chip "
        "coral");
  }

  const ArrayShape& array = designs.front();
  std::deque<Network> networks;
  std::vector<ArrayReport> reports;
  std::optional<Network> as_read;
  for (const std::string& file : args.files) {
    ACCEL_ASSIGN(as_read, LoadForSim(args, file, json));
    const Network& network = networks.emplace_back(PlacedForSim(args, array, *as_read));
    ACCEL_ASSIGN(ArrayResult result, RunOnArray(args, network, array, open));
    reports.push_back({network, array, args.design.model, std::move(result), energy});
    if (const Chip* chip = ChipToTime(args.design)) {
      reports.back().latency.emplace(LatencyReport{
          *chip, network, EstimateLatency(*chip, network, array, reports.back().result)});
    }
  }
  PrintReports(args, reports, json);
  if (args.report.empty() || !as_read) return 0;
  // SCALE-Sim's reports keep its rules: every operand passes through DRAM, and halves are filled
  // first.
  ArrayResult& result = reports.back().result;
  if (as_read->model || array.has_bandwidth()) {
    ArrayShape filling = array;
    if (filling.srams) filling.srams->fills_halves = true;
    ACCEL_ASSIGN(result, SimulateArray(*as_read, filling, args.design.model));
  }
  ACCEL_TRY(WriteScaleSimReports(args.report, result, array));
  return 0;
}

}  // namespace accelstat
