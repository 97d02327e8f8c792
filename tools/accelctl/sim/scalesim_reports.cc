#include "tools/accelctl/sim/scalesim_reports.h"

#include <fmt/ranges.h>

#include "proto/base/file.h"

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

}  // namespace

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

}  // namespace accelstat
