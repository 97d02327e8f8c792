#include <filesystem>

#include "tools/accelctl/progress.h"
#include "tools/accelctl/sim/array_report.h"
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

}  // namespace

absl::StatusOr<int> SimulateNetwork(const SimArgs& args, bool json, const OpenTimeline& open) {
  if (const absl::Status usable = CheckDesignOptions(args.design); !usable.ok()) {
    return WrongUsage(Message(usable));
  }
  ACCEL_ASSIGN(const std::vector<ArrayShape> designs, LoadDesigns(args.design));
  ACCEL_ASSIGN(const EnergyTable energy, LoadEnergyOption(args.design));
  const NetworkOptions& options = args.network_options;
  ACCEL_ASSIGN(const NetworkOrCompiled found, LoadNetworkOrCompiled(args.file, "", options));
  if (const auto* compiled = std::get_if<CompiledModel>(&found)) {
    PrintCompiledModel(args.file, *compiled, json);
    std::fflush(stdout);
    return AskForUncompiled(args.file);
  }
  const Network& network = std::get<Network>(found);
  for (const std::string& warning : network.warnings) Warn(warning);
  const Chip& chip = *args.design.chip;
  if (!chip.has_host_link() && (options.input_bytes > 0 || options.output_bytes > 0)) {
    Warn(
        "--input-bytes and --output-bytes matter only on a chip with a host link, such as --chip "
        "coral");
  }

  const ArrayShape& array = designs.front();
  ACCEL_ASSIGN(const ArrayResult result, RunOnArray(args, network, array, open));
  ArrayReport report{network, array, args.design.model, result, energy};
  if (chip.has_host_link()) {
    report.latency.emplace(LatencyReport{chip, network, EstimateLatency(chip, network, result)});
  }
  if (json) {
    report.PrintJson();
  } else {
    fmt::print("{}", report.Text());
  }
  if (!args.report.empty()) ACCEL_TRY(WriteScaleSimReports(args.report, result, array));
  return 0;
}

}  // namespace accelstat
