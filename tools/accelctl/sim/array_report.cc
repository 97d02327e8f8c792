#include "tools/accelctl/sim/array_report.h"

#include "firmware-sim/model/array_config.h"
#include "tools/accelctl/network_input.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/sim/design_options.h"
#include "tools/accelctl/sim/model_report.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

struct ArrayMemory {
  const char* name;
  uint64_t read_bytes;
  uint64_t written_bytes;
};

std::vector<ArrayMemory> MemoriesOf(const ArrayUsage& usage) {
  return {{"ifmap_sram", usage.sram.ifmap_reads, 0},
          {"filter_sram", usage.sram.filter_reads, 0},
          {"ofmap_sram", 0, usage.sram.ofmap_writes},
          {"dram", usage.dram_read_bytes, usage.dram_written_bytes}};
}

// A row for each layer and one for the total. `cells` gets the layer's index, which is past the
// last for the total.
using LayerCells = std::function<std::vector<std::string>(const ArrayUsage&, size_t)>;
std::string TableOfLayers(const ArrayReport& report, std::vector<std::string> headings,
                          const LayerCells& cells) {
  headings.insert(headings.begin(), "layer");
  Table table("l" + std::string(headings.size() - 1, 'r'), headings);
  const std::vector<ArrayUsage>& layers = report.result.layers;
  for (size_t i = 0; i <= layers.size(); ++i) {
    const bool total = i == layers.size();
    std::vector<std::string> row = cells(total ? report.result.total : layers[i], i);
    row.insert(row.begin(), total ? "total" : LayerLabel(report.network, i));
    table.Add(std::move(row));
  }
  return table.Text();
}

std::string TimeTable(const ArrayReport& report) {
  std::vector<std::string> headings = {"cycles",    "folds",     "stalled",
                                       "overall %", "mapping %", "compute %"};
  if (report.latency) headings.insert(headings.end(), {"compute us", "streaming us"});
  const auto in_us = [](uint64_t ns) {
    return fmt::format("{:.1f}", static_cast<double>(ns) / 1e3);
  };
  return TableOfLayers(report, headings, [&](const ArrayUsage& usage, size_t i) {
    const ArrayUtilization percent(usage, report.array);
    std::vector<std::string> cells = {
        std::to_string(usage.cycles),           std::to_string(usage.folds),
        std::to_string(usage.stall_cycles),     fmt::format("{:.2f}", percent.overall),
        fmt::format("{:.2f}", percent.mapping), fmt::format("{:.2f}", percent.compute)};
    if (!report.latency) return cells;
    const Latency& latency = report.latency->latency;
    const LayerTime& time = i < latency.layers.size() ? latency.layers[i] : latency.all_layers;
    cells.insert(cells.end(), {in_us(time.compute_ns), in_us(time.streaming_ns)});
    return cells;
  });
}

std::string CostTable(const ArrayReport& report) {
  const bool waits = report.array.srams && report.array.srams->bandwidth;
  std::vector<std::string> headings = {"bound by", "dram read", "dram written", "energy uJ"};
  if (waits) headings.insert(headings.begin() + 1, {"fill", "drain"});
  return TableOfLayers(report, headings, [&](const ArrayUsage& usage, size_t) {
    std::vector<std::string> cells = {BoundName(usage), std::to_string(usage.dram_read_bytes),
                                      std::to_string(usage.dram_written_bytes),
                                      Microjoules(Energy(usage, report.array, report.energy).pj())};
    if (waits) {
      cells.insert(cells.begin() + 1,
                   {std::to_string(usage.fill_cycles), std::to_string(usage.drain_cycles)});
    }
    return cells;
  });
}

std::string MemoryTable(const ArrayReport& report) {
  Table table("lrr", {"memory", "bytes read", "bytes written"});
  for (const ArrayMemory& memory : MemoriesOf(report.result.total)) {
    table.Add(
        {memory.name, std::to_string(memory.read_bytes), std::to_string(memory.written_bytes)});
  }
  if (report.array.srams) return table.Text();
  return table.Text() +
         "dram is the minimum, with each operand moved whole, once; --sram KB sets a limit.\n";
}

std::string EnergyPartsTable(const ArrayReport& report) {
  const Energy energy(report.result.total, report.array, report.energy);
  Table table("lrrrr", {"estimated energy", "count", "pJ each", "uJ", "%"});
  for (const EnergyPart& part : energy.parts) {
    if (part.pj_each == 0) continue;
    table.Add({part.kind, fmt::format("{:.0f}", part.count), fmt::format("{:.6g}", part.pj_each),
               Microjoules(part.pj()),
               fmt::format("{:.1f}", part.pj() > 0 ? 100 * part.pj() / energy.pj() : 0)});
  }
  table.Add({"total", "", "", Microjoules(energy.pj()), ""});
  return table.Text();
}

// The report's second line, which splits the total cycles by their cause.
std::string SramLines(const ArrayShape& array, const ArrayUsage& total) {
  if (!array.srams) return "";
  const std::string sizes = fmt::format("SRAMs of {} KB", SramText(array.srams->kb));
  if (!array.srams->bandwidth) return sizes + ", with no limit on bandwidth\n";
  return fmt::format(
      "{}, {} bytes a cycle each: {} computing, {} stalled, {} filling, {} draining\n", sizes,
      *array.srams->bandwidth, total.compute_cycles(), total.stall_cycles, total.fill_cycles,
      total.drain_cycles);
}

}  // namespace

std::string ArrayReport::Text() const {
  const std::string rest = latency ? latency->Text()
                                   : fmt::format("{}\n{}\n{}", CostTable(*this), MemoryTable(*this),
                                                 EnergyPartsTable(*this));
  return fmt::format("{} on a simulated {}x{} {} array, {} model: {} cycles\n{}\n{}\n{}{}",
                     Printable(network.name), array.rows, array.columns,
                     DataflowName(array.dataflow), ModelName(model), result.total.cycles,
                     SramLines(array, result.total), TimeTable(*this),
                     ModelText(network, result.total.macs), rest);
}

void ArrayReport::PrintJson() const {
  JsonValue summary = {{"network", network.name}, {"model", ModelName(model)}};
  AddDesign(array, summary);
  summary["total_cycles"] = result.total.cycles;
  AddUsage(result.total, array, summary);
  AddNetworkFacts(network, summary);
  if (latency) {
    latency->AddTotals(summary);
  } else {
    AddEnergy(result.total, array, energy, summary);
    const Energy total(result.total, array, energy);
    for (const EnergyPart& part : total.parts) summary["pj_per_access"][part.kind] = part.pj_each;
  }
  const auto layer_json = [this](const ArrayUsage& usage) {
    const auto i = static_cast<size_t>(&usage - result.layers.data());
    const Layer& layer = network.layers[i];
    JsonValue json = {{"name", layer.name},
                      {"m", model == FoldModel::kEqueue ? layer.m_floor : layer.m},
                      {"n", layer.n},
                      {"k", layer.k},
                      {"repeats", layer.repeats},
                      {"cycles", usage.cycles}};
    AddUsage(usage, array, json);
    if (latency) {
      latency->AddLayer(i, json);
    } else {
      AddEnergy(usage, array, energy, json);
    }
    return json;
  };
  LongJson().Add(summary).AddArray("layers", result.layers, layer_json).End();
}

void AddDesign(const ArrayShape& array, JsonValue& json) {
  json["array"] = {
      {"rows", array.rows}, {"columns", array.columns}, {"dataflow", DataflowName(array.dataflow)}};
  json["sram_kb"] = nullptr;
  json["bandwidth"] = nullptr;
  json["dram_is_minimum"] = !array.srams;
  if (!array.srams) return;
  const SramSizes& kb = array.srams->kb;
  json["sram_kb"] = {{"ifmap", kb[kIfmap]}, {"filter", kb[kFilter]}, {"ofmap", kb[kOfmap]}};
  json["bandwidth"] = OrNull(array.srams->bandwidth);
}

void AddUsage(const ArrayUsage& usage, const ArrayShape& array, JsonValue& json) {
  const ArrayUtilization percent(usage, array);
  json["folds"] = usage.folds;
  json["compute_cycles"] = usage.compute_cycles();
  json["stall_cycles"] = usage.stall_cycles;
  json["fill_cycles"] = usage.fill_cycles;
  json["drain_cycles"] = usage.drain_cycles;
  json["macs"] = usage.macs;
  json["overall_util_percent"] = percent.overall;
  json["mapping_efficiency_percent"] = percent.mapping;
  json["compute_util_percent"] = percent.compute;
  json["memories"] = JsonArray(MemoriesOf(usage), [](const ArrayMemory& memory) -> JsonValue {
    return {{"name", memory.name},
            {"read_bytes", memory.read_bytes},
            {"written_bytes", memory.written_bytes}};
  });
  for (const Operand operand : kOperands) {
    json["dram_bytes"][std::string(kOperandNames[operand])] = usage.operands[operand].dram_bytes;
  }
}

void AddEnergy(const ArrayUsage& usage, const ArrayShape& array, const EnergyTable& table,
               JsonValue& json) {
  const Energy energy(usage, array, table);
  json["bound"] = BoundName(usage);
  json["energy_pj"] = energy.pj();
  for (const EnergyPart& part : energy.parts) json["energy_parts_pj"][part.kind] = part.pj();
}

std::string Microjoules(double pj) {
  // A tiny layer's energy keeps three significant digits.
  return pj > 0 && pj < 1e5 ? fmt::format("{:.3g}", pj / 1e6) : fmt::format("{:.3f}", pj / 1e6);
}

}  // namespace accelstat
