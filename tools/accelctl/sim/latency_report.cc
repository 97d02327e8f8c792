#include "tools/accelctl/sim/latency_report.h"

#include "tools/accelctl/network_input.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

// The chip's part is itself an estimate. On the models that were fitted it is up to 11% too high,
// and Google's own figures for one model differ by more.
constexpr uint64_t kSurePercentOfChipsPart = 85;

struct LatencyPart {
  const char* label;
  const char* key;
  uint64_t ns;
  std::string cause;
};

double InUs(uint64_t ns) { return static_cast<double>(ns) / 1e3; }
std::string InMs(uint64_t ns) { return fmt::format("{:.3f}", static_cast<double>(ns) / 1e6); }
uint64_t LeastNs(const Latency& latency) {
  return latency.total_ns() / 100 * kSurePercentOfChipsPart;
}

std::vector<LatencyPart> PartsOf(const LatencyReport& report) {
  const LayerTime& all = report.latency.all;
  const bool linked = report.chip.has_host_link();
  const auto bytes = [](uint64_t count) { return fmt::format("{} bytes", count); };
  return {{"compute", "compute_us", all.compute_ns,
           fmt::format("the array at {} MHz", report.chip.frequencies_khz.back() / 1000)},
          {"weight streaming", "weight_streaming_us", all.wait_ns[kFilter],
           bytes(all.weights.streamed_bytes)},
          {"input", "input_us", all.wait_ns[kIfmap],
           linked ? bytes(report.network.InputBytes()) : "from DRAM"},
          {"output", "output_us", all.wait_ns[kOfmap],
           linked ? bytes(report.network.OutputBytes()) : "to DRAM"},
          {"overhead", "overhead_us", report.latency.overhead_ns, "of each call over the link"},
          {"throttling", "throttling_us", report.latency.throttled_ns, "to cool"}};
}

std::string Headline(const LatencyReport& report) {
  const Latency& latency = report.latency;
  constexpr const char* kCauses[] = {"reading inputs", "reading weights", "writing outputs"};
  const char* cause = !latency.all.bound            ? "compute"
                      : report.chip.has_host_link() ? "the link"
                                                    : kCauses[*latency.all.bound];
  const std::string ops = HostOpsText(report.network);
  if (ops.empty()) {
    const uint64_t cold_ns = latency.total_ns() + latency.cache_fill_ns;
    return fmt::format(
        "estimated latency on {}: {} ms{}; bound by {}\n", report.chip.name,
        InMs(latency.total_ns()),
        latency.cache_fill_ns > 0 ? fmt::format(", or {} ms with a cold cache", InMs(cold_ns)) : "",
        cause);
  }
  return fmt::format(
      "latency on {}: {} ms, and perhaps many times that, since the host has work too\n"
      "ops on the host: {}\n"
      "the chip's part alone is estimated at {} ms; bound by {}\n",
      report.chip.name, report.Milliseconds(), ops, InMs(latency.total_ns()), cause);
}

}  // namespace

std::string LatencyReport::Milliseconds() const {
  return HostOpsText(network).empty() ? InMs(latency.total_ns())
                                      : "at least " + InMs(LeastNs(latency));
}

const char* LatencyReport::BoundName(const LayerTime& time) const {
  if (!time.bound) return "compute";
  return chip.has_host_link() ? "link" : kOperandNames[*time.bound];
}

// What a reader must know to trust the figure, or to improve on it.
std::vector<std::string> LatencyReport::Notes() const {
  std::vector<std::string> notes;
  uint64_t weights = 0;
  for (const Layer& layer : network.layers) weights += layer.weight_bytes();
  if (weights > chip.cache_bytes) {
    notes.push_back(fmt::format(
        "The weights outgrow the cache: it holds {} of their {} bytes, and the rest stream in "
        "every inference.",
        latency.all.weights.cached_bytes, weights));
  }
  if (latency.sustained_ns() > latency.total_ns() + latency.total_ns() / 100) {
    notes.push_back(fmt::format(
        "In a long series the chip gets hot and throttles, and an inference then takes {} ms.",
        InMs(latency.sustained_ns())));
  }
  if (!chip.has_host_link()) return notes;
  if (network.model && !network.model->eight_bit) {
    notes.emplace_back(
        "The model is not 8-bit, so a real Coral would leave it to the host. This is the time it "
        "would take once quantised.");
  }
  if (network.model && network.layers.size() < network.model->layers.size()) {
    notes.push_back(fmt::format(
        "{} of the model's {} layers run on the host, and are left out here.",
        network.model->layers.size() - network.layers.size(), network.model->layers.size()));
  }
  if (network.input_bytes == 0) {
    notes.emplace_back("The input is taken as the first layer's; --input-bytes sets it.");
  }
  if (network.output_bytes == 0) {
    notes.emplace_back("The output is taken as the last layer's; --output-bytes sets it.");
  }
  return notes;
}

std::string LatencyReport::Text() const {
  const auto total = static_cast<double>(latency.total_ns());
  Table table("lrrl", {"part", "ms", "%", ""});
  for (const LatencyPart& part : PartsOf(*this)) {
    if (part.ns == 0) continue;
    const double share = static_cast<double>(part.ns) / total;
    table.Add({part.label, InMs(part.ns), fmt::format("{:.1f}", 100 * share), part.cause});
  }
  return fmt::format("{}\n{}", Headline(*this), table.Text());
}

void LatencyReport::AddTotals(JsonValue& json) const {
  json["chip"] = chip.name;
  json["latency_us"] = InUs(latency.total_ns());
  json["cold_latency_us"] = InUs(latency.total_ns() + latency.cache_fill_ns);
  json["sustained_latency_us"] = InUs(latency.sustained_ns());
  json["bound"] = BoundName(latency.all);
  for (const LatencyPart& part : PartsOf(*this)) json["latency_parts"][part.key] = InUs(part.ns);
  json["cached_weight_bytes"] = latency.all.weights.cached_bytes;
  json["streamed_weight_bytes"] = latency.all.weights.streamed_bytes;
  json["notes"] = Notes();
  if (!chip.has_host_link()) return;
  json["input_bytes"] = network.InputBytes();
  json["output_bytes"] = network.OutputBytes();
  const bool host_works = !HostOpsText(network).empty();
  json["latency_is_chip_only"] = host_works;
  json["latency_lower_bound_us"] = JsonIf(host_works, InUs(LeastNs(latency)));
}

void LatencyReport::AddLayer(size_t index, JsonValue& json) const {
  const LayerTime& time = latency.layers[index];
  json["latency_us"] = InUs(time.total_ns());
  json["compute_us"] = InUs(time.compute_ns);
  json["weight_streaming_us"] = InUs(time.wait_ns[kFilter]);
  json["streamed_weight_bytes"] = time.weights.streamed_bytes;
  json["bound"] = BoundName(time);
}

}  // namespace accelstat
