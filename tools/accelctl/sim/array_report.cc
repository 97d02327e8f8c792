#include "tools/accelctl/sim/array_report.h"

#include <fmt/ranges.h>

#include "firmware-sim/model/array_config.h"
#include "tools/accelctl/network_input.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/sim/design_options.h"
#include "tools/accelctl/sim/layer_tables.h"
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

std::string MemoryTable(const ArrayReport& report) {
  Table table("lrr", {"memory", "bytes read", "bytes written"});
  for (const ArrayMemory& memory : MemoriesOf(report.result.total)) {
    table.Add(
        {memory.name, std::to_string(memory.read_bytes), std::to_string(memory.written_bytes)});
  }
  return table.Text();
}

std::string DramNote(const ArrayReport& report) {
  if (report.array.srams || !report.has_dram()) return "";
  return fmt::format(
      "dram is the minimum, with {}; --sram KB sets a limit.\n",
      report.network.model ? "activations kept on the chip" : "each operand moved whole, once");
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

std::string ArrayReport::DesignText() const {
  return fmt::format("a simulated {}x{} {} array, {} model", array.rows, array.columns,
                     DataflowName(array.dataflow), ModelName(model));
}

std::string ArrayReport::Text(bool all_layers) const {
  std::string notes = DramNote(*this);
  if (latency) {
    for (const std::string& note : latency->Notes()) notes += note + "\n";
  }
  if (!all_layers) notes += "--layers shows every layer and figure.\n";
  std::vector<std::string> parts = {
      latency ? latency->Text() : "",
      fmt::format("{} on {}: {} cycles\n{}", Printable(network.name), DesignText(),
                  result.total.cycles, SramLines(array, result.total)),
      all_layers ? AllLayersTables(*this) : HeaviestLayersTable(*this),
      ModelText(network, result.total.macs),
      all_layers && has_dram() ? MemoryTable(*this) + "\n" + EnergyPartsTable(*this) : "",
      notes};
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, "\n"));
}

void ArrayReport::PrintJson() const {
  JsonValue summary = {{"network", network.name}, {"model", ModelName(model)}};
  AddDesign(array, summary);
  summary["total_cycles"] = result.total.cycles;
  AddUsage(result.total, array, summary);
  AddNetworkFacts(network, summary);
  if (has_dram()) {
    AddEnergy(result.total, array, energy, summary);
    const Energy total(result.total, array, energy);
    for (const EnergyPart& part : total.parts) summary["pj_per_access"][part.kind] = part.pj_each;
  }
  if (latency) latency->AddTotals(summary);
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
    if (has_dram()) AddEnergy(usage, array, energy, json);
    if (latency) latency->AddLayer(i, json);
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
  if (!array.srams->bandwidth) return;
  const auto whole = static_cast<uint64_t>(*array.srams->bandwidth);
  json["bandwidth"] = *array.srams->bandwidth == static_cast<double>(whole)
                          ? JsonValue(whole)
                          : JsonValue(*array.srams->bandwidth);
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
