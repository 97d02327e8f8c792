#include "tools/accelctl/sim/layer_tables.h"

#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>

#include <numeric>

#include "firmware-sim/workload/import/model_builder.h"
#include "tools/accelctl/network_input.h"
#include "tools/accelctl/sim/model_report.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

constexpr size_t kHeaviestLayers = 10, kMaxNetworkLabelBytes = 64;

enum LayerTable : uint8_t {
  kBriefTable = 1,
  kTimeTable = 2,
  kCostTable = 4,
  kCsv = 8,
  kAnyTable = 15
};

// The headings and cells of the columns that `tables` have. An index past the last layer is the
// total.
std::pair<std::vector<std::string>, std::vector<std::string>> LayerCells(const ArrayReport& report,
                                                                         size_t index, int tables) {
  const bool total = index == report.result.layers.size();
  const ArrayUsage& usage = total ? report.result.total : report.result.layers[index];
  const ArrayUtilization percent(usage, report.array);
  std::vector<std::string> headings, cells;
  const auto add = [&](int in_tables, const char* heading, const auto& value) {
    if ((tables & in_tables) == 0) return;
    headings.emplace_back(heading);
    cells.push_back(fmt::format("{}", value));
  };
  const auto fixed = [](double value) { return fmt::format("{:.2f}", value); };
  const auto in_us = [](uint64_t ns) {
    return fmt::format("{:.1f}", static_cast<double>(ns) / 1e3);
  };
  const int waits = report.array.has_bandwidth() ? kBriefTable | kTimeTable : 0;
  const char* bound = BoundName(usage);
  if (report.latency) {
    const Latency& latency = report.latency->latency;
    const LayerTime& time = total ? latency.all : latency.layers[index];
    bound = report.latency->BoundName(time);
    add(kBriefTable | kTimeTable, "latency us",
        in_us(total ? latency.total_ns() : time.total_ns()));
    add(kTimeTable, "compute us", in_us(time.compute_ns));
    add(kTimeTable, "streaming us", in_us(time.wait_ns[kFilter]));
  }
  add(kBriefTable | kTimeTable, "cycles", usage.cycles);
  add(kTimeTable, "folds", usage.folds);
  add(waits, "fill", usage.fill_cycles);
  add(waits | kTimeTable, "stalled", usage.stall_cycles);
  add(waits, "drain", usage.drain_cycles);
  add(kBriefTable | kTimeTable, "overall %", fixed(percent.overall));
  add(kTimeTable, "mapping %", fixed(percent.mapping));
  add(kTimeTable, "compute %", fixed(percent.compute));
  add(kBriefTable | (report.has_dram() ? kCostTable : kTimeTable), "bound by", bound);
  const int costs = report.has_dram() ? kBriefTable | kCostTable : 0;
  add(costs, "dram read", usage.dram_read_bytes);
  add(costs, "dram written", usage.dram_written_bytes);
  add(costs, "energy uJ", Microjoules(Energy(usage, report.array, report.energy).pj()));
  add(report.has_dram() ? 0 : kCsv, "latency is chip only", !HostOpsText(report.network).empty());
  return {std::move(headings), std::move(cells)};
}

std::vector<size_t> EveryLayer(const ArrayReport& report) {
  std::vector<size_t> layers(report.result.layers.size());
  std::iota(layers.begin(), layers.end(), 0);
  return layers;
}

std::vector<std::string> WithFirst(std::string first, std::vector<std::string> cells) {
  cells.insert(cells.begin(), std::move(first));
  return cells;
}

Table TableWith(std::vector<std::string> headings) {
  const std::string alignment = "l" + std::string(headings.size() - 1, 'r');
  return {alignment, std::move(headings)};
}

std::string TableOfLayers(const ArrayReport& report, const std::vector<size_t>& layers,
                          LayerTable which, const std::string& title = "layer") {
  const auto [headings, totals] = LayerCells(report, report.result.layers.size(), which);
  Table table = TableWith(WithFirst(title, headings));
  for (const size_t i : layers)
    table.Add(WithFirst(LayerLabel(report.network, i), LayerCells(report, i, which).second));
  table.Add(WithFirst("total", totals));
  return table.Text();
}

// "energy uJ" becomes energy_uj.
std::string CsvHeadings(const std::vector<std::string>& headings) {
  return absl::StrReplaceAll(Lower(fmt::format("{}\n", fmt::join(headings, ","))),
                             {{" ", "_"}, {"%", "percent"}});
}

std::string CsvRow(std::string_view name, const std::vector<std::string>& cells) {
  return fmt::format("{},{}\n", CsvText(name), fmt::join(cells, ","));
}

}  // namespace

std::string HeaviestLayersTable(const ArrayReport& report) {
  std::vector<size_t> layers = EveryLayer(report);
  if (layers.size() <= kHeaviestLayers) return TableOfLayers(report, layers, kBriefTable);
  std::ranges::stable_sort(layers, std::greater(), [&report](size_t i) {
    return report.latency ? report.latency->latency.layers[i].total_ns()
                          : report.result.layers[i].cycles;
  });
  const std::string title =
      fmt::format("the {} heaviest of {} layers", kHeaviestLayers, layers.size());
  layers.resize(kHeaviestLayers);
  return TableOfLayers(report, layers, kBriefTable, title);
}

std::string AllLayersTables(const ArrayReport& report) {
  const std::vector<size_t> layers = EveryLayer(report);
  return TableOfLayers(report, layers, kTimeTable) +
         (report.has_dram() ? "\n" + TableOfLayers(report, layers, kCostTable) : "");
}

std::string LayersCsv(const ArrayReport& report) {
  std::string text = CsvHeadings(WithFirst("layer", LayerCells(report, 0, kAnyTable).first));
  for (const size_t i : EveryLayer(report))
    text += CsvRow(report.network.layers[i].name, LayerCells(report, i, kAnyTable).second);
  return text;
}

std::string NetworksTable(const std::vector<ArrayReport>& reports, bool csv) {
  std::optional<Table> table;
  std::string text;
  for (const ArrayReport& report : reports) {
    auto [headings, cells] =
        LayerCells(report, report.result.layers.size(), csv ? kAnyTable : kBriefTable);
    if (report.latency && !csv) {
      headings[0] = "latency ms";
      cells[0] = report.latency->Milliseconds();
    }
    if (!report.has_dram()) {
      const OpCounts none, &ops = report.network.model ? report.network.model->cut.host_ops : none;
      headings.emplace_back("host ops");
      cells.push_back(std::to_string(
          std::accumulate(ops.begin(), ops.end(), uint64_t{0},
                          [](uint64_t sum, const auto& op) { return sum + op.second; })));
    }
    if (!table) {
      table = TableWith(WithFirst("network", headings));
      text = CsvHeadings(WithFirst("network", headings));
    }
    text += CsvRow(report.network.name, cells);
    table->Add(WithFirst(EndOfName(report.network.name, kMaxNetworkLabelBytes), std::move(cells)));
  }
  return csv || !table ? text : table->Text();
}

}  // namespace accelstat
