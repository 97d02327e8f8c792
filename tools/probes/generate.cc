// Scripts for the bandwidth sets, laid out as AMD's profiling plugin lays out its own.
#include <fmt/ranges.h>

#include <array>
#include <nlohmann/json.hpp>

#include "proto/abi/probe.h"
#include "proto/base/text.h"
#include "proto/formats/json.h"
#include "tools/probes/compile.h"
#include "tools/probes/script.h"

namespace accelstat {
namespace {

struct CounterPlan {
  size_t channel;  // As probe::Channel.
  int event;
  std::string_view label;
};

struct MetricPlan {
  std::vector<size_t> ports;  // The channel of each.
  std::array<CounterPlan, probe::kCounters> counters;
};

absl::StatusOr<MetricPlan> PlanMetrics(std::string_view text) {
  const std::vector<std::string_view> sets = {"ddr_bandwidth",
                                              "read_bandwidth",
                                              "write_bandwidth",
                                              "peak_read_bandwidth",
                                              "peak_write_bandwidth",
                                              "detailed_ddr_read_bandwidth",
                                              "detailed_ddr_write_bandwidth"};
  const std::string_view set = text.substr(0, text.find(':')), suffix = text.substr(set.size());
  if (std::find(sets.begin(), sets.end(), set) == sets.end())
    return Invalid("unknown metric set {}; {}", Quote(set), Suggest(set, sets));
  const bool detailed = set.starts_with("detailed"), writes = set.ends_with("write_bandwidth");
  if (!suffix.empty() && !(detailed && (suffix == ":0" || suffix == ":1")))
    return Invalid("{}: only the detailed sets take a channel, which is :0 or :1", Quote(text));

  const size_t first = (writes ? 2u : 0u) + (suffix == ":1" ? 1u : 0u);
  const auto running = [](size_t channel, int port) {
    return CounterPlan{channel, probe::kPortRunningEvent + 4 * port, "r"};
  };
  const auto stalled = [](size_t channel, int port) {
    return CounterPlan{channel, probe::kPortStalledEvent + 4 * port, "s"};
  };
  const auto cause = [first](probe::Stall why, std::string_view label) {
    return CounterPlan{first, probe::kStallEvent[static_cast<size_t>(why)][first], label};
  };
  using enum probe::Stall;
  if (detailed) {
    return MetricPlan{
        {first},
        {running(first, 0), cause(kLock, "lock"),
         writes ? cause(kStream, "stream_starvation") : cause(kMemory, "memory_starvation"),
         writes ? cause(kMemory, "memory_backpressure") : cause(kStream, "stream_backpressure")}};
  }
  if (set.starts_with("peak")) {
    return MetricPlan{
        {first, first + 1},
        {running(first, 0), stalled(first, 0), running(first + 1, 1), stalled(first + 1, 1)}};
  }
  return MetricPlan{{0, 1, 2, 3}, {running(0, 0), running(1, 1), running(2, 2), running(3, 3)}};
}

std::string SetUpWrites(const MetricPlan& plan) {
  const auto write = [](uint32_t address, uint32_t value) {
    return fmt::format("    write_reg(0x{:010x}, 0x{:08x})\n", address, value);
  };
  uint32_t select = 0;
  for (size_t port = 0; port < plan.ports.size(); ++port)
    select |= uint32_t{probe::kPortOfChannel[plan.ports[port]]} << (8 * port);
  std::string text = "    # The channel of each port\n" + write(probe::kPortSelectAddress, select);
  text += "    # Zero the counters\n";
  for (uint32_t i = 0; i < probe::kCounters; ++i) text += write(probe::kCounterAddress + 4 * i, 0);
  text += "    # Their start and stop events\n";
  for (size_t pair = 0; pair < 2; ++pair) {
    const auto low = static_cast<uint32_t>(plan.counters[2 * pair].event);
    const auto high = static_cast<uint32_t>(plan.counters[2 * pair + 1].event);
    text += write(probe::kControlAddress[pair], (high << 16 | low) * 0x0101);
  }
  return text;
}

std::string MetadataBlock(const MetricPlan& plan) {
  std::string text = "@blockopen\n# COUNTER_METADATA_BEGIN\n# {\n#   \"0\": [\n";
  for (size_t i = 0; i < probe::kCounters; ++i) {
    const CounterPlan& counter = plan.counters[i];
    const JsonValue entry = {{"col", 0},
                             {"row", 0},
                             {"ctr", i},
                             {"ch", counter.channel % 2},
                             {"mod", "shim"},
                             {"dir", counter.channel < 2 ? "i" : "o"},
                             {"event", counter.label}};
    text += fmt::format("#     {}{}\n", JsonText(entry), i + 1 < probe::kCounters ? "," : "");
  }
  return text + "#   ]\n# }\n# COUNTER_METADATA_END\n@blockclose\n";
}

}  // namespace

absl::StatusOr<std::string> GenerateProbeScript(const std::vector<std::string>& layer_names,
                                                std::string_view metric_set) {
  constexpr size_t kBeginAndEndActions = 11;
  constexpr size_t kMaxLayers = (probe::kMaxActions - kBeginAndEndActions) / (2 + probe::kCounters);
  ACCEL_ASSIGN(const MetricPlan plan, PlanMetrics(metric_set));
  if (layer_names.empty() || layer_names.size() > kMaxLayers)
    return Invalid("a script measures 1 to {} layers, not {}", kMaxLayers, layer_names.size());

  // A 32-bit timestamp can wrap within a long layer, so each has a 64-bit one beside it.
  const auto times = [](std::string_view id) {
    return fmt::format("    ts_{} = timestamp32()\n    cycles = timestamp()\n", id);
  };
  std::string text = fmt::format("{} for the metric set {}\n\n", ct::kGeneratedMark, metric_set);
  text += "begin\n{\n" + times("start") + "\n" + SetUpWrites(plan) + "\n" + MetadataBlock(plan) +
          "}\n\n";
  std::vector<uint32_t> lines;
  for (const std::string& name : layer_names) {
    lines.push_back(probe::RunLine(lines.size()));
    text += fmt::format("# LAYER line{} {}\n", lines.back(),
                        Printable(name.substr(0, ct::kMaxNameBytes)));
  }
  text += fmt::format("jprobe:{}:uc0:line{}\n{{\n{}", probe::kControlFile, fmt::join(lines, ","),
                      times("0"));
  for (uint32_t i = 0; i < probe::kCounters; ++i)
    text += fmt::format("    _{} = read_reg(0x{:010x})\n", i, probe::kCounterAddress + 4 * i);
  return text + "}\n\nend\n{\n" + times("end") + "}\n";
}

}  // namespace accelstat
