#include <fmt/ranges.h>

#include <filesystem>

#include "firmware-sim/model/array_sim.h"
#include "proto/base/file.h"
#include "tools/accelctl/progress.h"
#include "tools/accelctl/sim/array_report.h"
#include "tools/accelctl/sim/model_report.h"
#include "tools/accelctl/sim/sim.h"

namespace accelstat {
namespace {

using ReportRow = std::vector<std::string>;

// As Python prints it: the shortest form, and 100.0 for 100.
std::string PythonFloat(double value) {
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == text.npos ? text + ".0" : text;
}

std::string PerCycle(uint64_t count, uint64_t cycles) {
  return PythonFloat(static_cast<double>(count) /
                     static_cast<double>(std::max<uint64_t>(cycles, 1)));
}

// SCALE-Sim's total leaves out the fill and the drain.
uint64_t RunningCycles(const ArrayUsage& layer) {
  return layer.compute_cycles() + layer.stall_cycles;
}

PerOperand<uint64_t> SramCounts(const ArrayUsage& layer) {
  return {layer.sram.ifmap_reads, layer.sram.filter_reads, layer.sram.ofmap_writes};
}

ReportRow ComputeRow(const ArrayUsage& layer, const ArrayShape& array) {
  ArrayUsage running = layer;
  running.cycles = RunningCycles(layer);
  const ArrayUtilization percent(running, array);
  return {std::to_string(running.cycles), std::to_string(layer.stall_cycles),
          PythonFloat(percent.overall), PythonFloat(percent.mapping), PythonFloat(percent.compute)};
}

ReportRow BandwidthRow(const ArrayUsage& layer, const ArrayShape& array) {
  ReportRow row;
  for (const uint64_t count : SramCounts(layer))
    row.push_back(PerCycle(count, RunningCycles(layer)));
  for (const OperandUsage& operand : layer.operands) {
    const std::optional<CycleRange>& range = operand.port_range;
    const uint64_t cycles = range ? range->last - range->first + 1 : RunningCycles(layer);
    row.push_back(array.srams ? PerCycle(operand.dram_bytes, cycles) : "");
  }
  return row;
}

ReportRow AccessRow(const ArrayUsage& layer, const ArrayShape& array) {
  // SCALE-Sim counts from the array's start, so the fill is at negative cycles.
  const auto cycle = [&layer](SimTime time) {
    return PythonFloat(static_cast<double>(time) - static_cast<double>(layer.fill_cycles));
  };
  ReportRow row;
  for (const Operand operand : kOperands) {
    const CycleRange& range = layer.operands[operand].sram_range;
    const SimTime answered = operand == kOfmap ? 0 : 1;  // It dates a read by its answer.
    row.insert(row.end(), {cycle(range.first + answered), cycle(range.last + answered),
                           std::to_string(SramCounts(layer)[operand])});
  }
  for (const OperandUsage& operand : layer.operands) {
    const std::optional<CycleRange>& range = operand.port_range;
    row.insert(row.end(), {range ? cycle(range->first) : "", range ? cycle(range->last) : "",
                           array.srams ? std::to_string(operand.dram_bytes) : ""});
  }
  return row;
}

struct ScaleSimReport {
  const char* file;
  const char* headings;
  ReportRow (*row)(const ArrayUsage&, const ArrayShape&);
};

constexpr ScaleSimReport kScaleSimReports[] = {
    {"COMPUTE_REPORT.csv",
     "Total Cycles, Stall Cycles, Overall Util %, Mapping Efficiency %, Compute Util %",
     ComputeRow},
    {"BANDWIDTH_REPORT.csv",
     "Avg IFMAP SRAM BW, Avg FILTER SRAM BW, Avg OFMAP SRAM BW, "
     "Avg IFMAP DRAM BW, Avg FILTER DRAM BW, Avg OFMAP DRAM BW",
     BandwidthRow},
    {"DETAILED_ACCESS_REPORT.csv",
     "SRAM IFMAP Start Cycle, SRAM IFMAP Stop Cycle, SRAM IFMAP Reads, "
     "SRAM Filter Start Cycle, SRAM Filter Stop Cycle, SRAM Filter Reads, "
     "SRAM OFMAP Start Cycle, SRAM OFMAP Stop Cycle, SRAM OFMAP Writes, "
     "DRAM IFMAP Start Cycle, DRAM IFMAP Stop Cycle, DRAM IFMAP Reads, "
     "DRAM Filter Start Cycle, DRAM Filter Stop Cycle, DRAM Filter Reads, "
     "DRAM OFMAP Start Cycle, DRAM OFMAP Stop Cycle, DRAM OFMAP Writes",
     AccessRow}};

// Writes the three reports of SCALE-Sim v2, for the scripts that read them. A cell that is not
// modelled is left empty. The folder must exist.
absl::Status WriteScaleSimReports(const std::string& folder, const ArrayResult& result,
                                  const ArrayShape& array) {
  for (const ScaleSimReport& report : kScaleSimReports) {
    std::string text = fmt::format("LayerID, {},\n", report.headings);
    for (size_t id = 0; id < result.layers.size(); ++id) {
      text += fmt::format("{}, {},\n", id, fmt::join(report.row(result.layers[id], array), ", "));
    }
    ACCEL_TRY(WriteFile(fmt::format("{}/{}", folder, report.file), text));
  }
  return absl::OkStatus();
}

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
